package guard

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"sandhub/hub/pattern"
	"sandhub/session/wire"

	"go.yaml.in/yaml/v3"
)

// Policy is the operator's rules for what may run. A nil Policy allows everything.
type Policy struct {
	// allow is nil if there is no allow list. An empty list allows no program.
	allow, deny, denyPaths, modules []string
	// globs holds the entries of allow and deny, compiled.
	globs map[string]*pattern.Glob
}

var errEmpty = errors.New("line 1: it has no setting, and so would allow everything; add one such as deny: [sudo], or start without --policy")

// ReadPolicy reads a policy in YAML. An error gives its line.
func ReadPolicy(in io.Reader) (*Policy, error) {
	var document, second yaml.Node
	decoder := yaml.NewDecoder(in)
	p := &Policy{globs: map[string]*pattern.Glob{}}
	err := decoder.Decode(&document)
	switch {
	case errors.Is(err, io.EOF):
		return nil, errEmpty
	case err != nil && !strings.Contains(err.Error(), "line "): // the library omits the line number for line 1
		return nil, fmt.Errorf("line 1: %w", err)
	case err != nil:
		return nil, err
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, errors.Join(err, fmt.Errorf("line %d: a policy is one document; remove the --- before this line", max(second.Line, 1)))
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode && top.Tag != "!!null" {
		return nil, fmt.Errorf("line %d: a policy is a mapping, such as allow: [ls, cat]", top.Line)
	}
	if len(top.Content) == 0 {
		return nil, errEmpty
	}
	lists := map[string]*[]string{"allow": &p.allow, "deny": &p.deny, "deny_paths": &p.denyPaths, "forbidden_modules": &p.modules}
	for pair := range slices.Chunk(top.Content, 2) {
		key := pair[0]
		value := pair[1]
		list := lists[key.Value]
		switch {
		case list == nil:
			return nil, fmt.Errorf("line %d: no setting %q; there are allow, deny, deny_paths and forbidden_modules", key.Line, key.Value)
		case *list != nil:
			return nil, fmt.Errorf("line %d: %s is given twice; join the lists", key.Line, key.Value)
		case value.Kind != yaml.SequenceNode:
			return nil, fmt.Errorf("line %d: %s must be a list, such as [a, b], or [] for an empty one", key.Line, key.Value)
		}
		*list = []string{}
		for _, item := range value.Content {
			isPath := list == &p.denyPaths
			glob, err := pattern.CompileGlob(item.Value)
			if item.Kind != yaml.ScalarNode || item.Value == "" || err != nil || !isPath && strings.ContainsAny(item.Value, " \t") {
				return nil, fmt.Errorf("line %d: %q cannot be in %s; give one name, or a glob, with no arguments", item.Line, item.Value, key.Value)
			}
			*list = append(*list, item.Value)
			p.globs[item.Value] = glob
		}
	}
	return p, nil
}

// Modules lists the Python modules that must not be imported.
func (p *Policy) Modules() []string {
	if p == nil {
		return nil
	}
	return p.modules
}

// Unchecked refuses something whose commands cannot be known in advance. It returns nil if there is no
// allow list.
func (p *Policy) Unchecked(what string) error {
	if p == nil || p.allow == nil {
		return nil
	}
	return refuse("%s cannot be checked against the list of allowed programs; use exec with plain commands", what)
}

func refuse(format string, args ...any) error {
	return wire.Refused.Errorf("refused by the hub's policy: "+format, args...)
}
