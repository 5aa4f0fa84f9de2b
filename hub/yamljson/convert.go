package yamljson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"go.yaml.in/yaml/v3"

	"sandhub/session/wire"
)

// MaxJSON limits the size of the converted JSON, which YAML aliases could make huge.
const MaxJSON = 8 << 20

// ErrTooLarge is returned for data above MaxJSON.
var ErrTooLarge = fmt.Errorf("the data is above %d MiB; write it to a file, and select from it", MaxJSON>>20)

// converter writes JSON from the library's nodes. The library's own decoder is avoided because it takes
// quadratic time in the number of a map's keys.
type converter struct {
	out []byte
	// merged counts the keys that << has merged. They cost time even when other keys override them.
	merged int
}

// Convert converts YAML to JSON. Several documents become an array. Keys, dates, NaN and infinities
// become strings.
func Convert(data []byte) ([]byte, error) {
	c := &converter{out: []byte("[")}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	documents := 0
	for ; ; documents++ {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		c.writeComma(documents)
		if err := c.value(document.Content[0], 1); err != nil {
			return nil, err
		}
	}
	switch documents {
	case 0:
		return []byte("null"), nil
	case 1:
		return c.out[1:], nil
	}
	return append(c.out, ']'), nil
}

func (c *converter) writeComma(index int) {
	if index > 0 {
		c.out = append(c.out, ',')
	}
}

func (c *converter) checkBounds(node *yaml.Node, depth int) error {
	if depth > wire.MaxDepth {
		return fmt.Errorf("line %d: the data nests more than %d deep, or an alias holds itself", node.Line, wire.MaxDepth)
	}
	if len(c.out) > MaxJSON || c.merged > MaxJSON {
		return ErrTooLarge
	}
	return nil
}

func resolveAlias(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		return node.Alias
	}
	return node
}

func (c *converter) value(node *yaml.Node, depth int) error {
	if err := c.checkBounds(node, depth); err != nil {
		return err
	}
	node = resolveAlias(node)
	switch node.Kind {
	case yaml.SequenceNode:
		return c.sequence(node, depth)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	}
	return c.scalar(node)
}

func (c *converter) sequence(node *yaml.Node, depth int) error {
	c.out = append(c.out, '[')
	for i, item := range node.Content {
		c.writeComma(i)
		if err := c.value(item, depth+1); err != nil {
			return err
		}
	}
	c.out = append(c.out, ']')
	return nil
}

func (c *converter) mapping(node *yaml.Node, depth int) error {
	fields := map[string]*yaml.Node{}
	if err := c.collect(fields, node, depth); err != nil {
		return err
	}
	c.out = append(c.out, '{')
	for i, key := range slices.Sorted(maps.Keys(fields)) {
		c.writeComma(i)
		if err := c.literal(key); err != nil {
			return err
		}
		c.out = append(c.out, ':')
		if err := c.value(fields[key], depth+1); err != nil {
			return err
		}
	}
	c.out = append(c.out, '}')
	return nil
}

// collect adds a map's own fields, and then those that it merges. The first value of a key wins.
func (c *converter) collect(fields map[string]*yaml.Node, node *yaml.Node, depth int) error {
	var sources []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := resolveAlias(pair[0])
		value := pair[1]
		if key.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a key is a list or a map, which JSON cannot express", pair[0].Line)
		}
		if first, repeated := lines[key.Value]; repeated {
			return fmt.Errorf("line %d: the key %.100q is already defined at line %d", pair[0].Line, key.Value, first)
		}
		lines[key.Value] = pair[0].Line
		switch {
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			sources = value.Content
		case key.Tag == "!!merge":
			sources = []*yaml.Node{value}
		case fields[key.Value] == nil:
			fields[key.Value] = value
		}
	}
	for _, source := range sources {
		if err := c.merge(fields, resolveAlias(source), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *converter) merge(fields map[string]*yaml.Node, source *yaml.Node, depth int) error {
	if source.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: << takes a map, or a list of maps", source.Line)
	}
	for _, node := range source.Content {
		c.merged += 1 + len(resolveAlias(node).Value)/16
	}
	c.merged++
	if err := c.checkBounds(source, depth); err != nil {
		return err
	}
	return c.collect(fields, source, depth)
}

func (c *converter) scalar(node *yaml.Node) error {
	var value any = node.Value
	if node.Tag != "!!timestamp" && node.Tag != "!!str" {
		if err := node.Decode(&value); err != nil {
			return fmt.Errorf("line %d: %w", node.Line, err)
		}
	}
	if number, ok := value.(float64); ok && (math.IsNaN(number) || math.IsInf(number, 0)) {
		value = node.Value
	}
	return c.literal(value)
}

func (c *converter) literal(value any) error {
	encoded, err := wire.Marshal(value)
	c.out = append(c.out, encoded...)
	return err
}
