package guard

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"go.yaml.in/yaml/v3"
)

// Policy is the operator's rules for what may run. A nil Policy allows everything.
type Policy struct {
	// allow is nil if there is no such list; an empty one allows no program.
	allow, deny, denyPaths, modules []string
}

// ReadPolicy reads a policy in YAML. An error gives its line.
func ReadPolicy(in io.Reader) (*Policy, error) {
	var document, second yaml.Node
	decoder, p := yaml.NewDecoder(in), &Policy{}
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return p, nil
	} else if err != nil && !strings.Contains(err.Error(), "line ") { // the library leaves out the number of the first
		return nil, fmt.Errorf("line 1: %w", err)
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, errors.Join(err, fmt.Errorf("line %d: a policy is one document; remove the --- before this line", max(second.Line, 1)))
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode && top.Tag != "!!null" {
		return nil, fmt.Errorf("line %d: a policy is a mapping, such as allow: [ls, cat]", top.Line)
	}
	lists := map[string]*[]string{"allow": &p.allow, "deny": &p.deny, "deny_paths": &p.denyPaths, "forbidden_modules": &p.modules}
	for pair := range slices.Chunk(top.Content, 2) {
		key, value, list := pair[0], pair[1], lists[pair[0].Value]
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
			if item.Kind != yaml.ScalarNode || item.Value == "" || !doublestar.ValidatePattern(item.Value) || !isPath && strings.ContainsAny(item.Value, " \t") {
				return nil, fmt.Errorf("line %d: %q cannot be in %s; give one name, or a glob, with no arguments", item.Line, item.Value, key.Value)
			}
			*list = append(*list, item.Value)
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

// Unchecked refuses, under an allow list, something whose commands cannot be known before they run.
func (p *Policy) Unchecked(what string) error {
	if p == nil || p.allow == nil {
		return nil
	}
	return refuse("%s cannot be checked against the list of allowed programs; use exec with plain commands", what)
}

// Refusal is something that the policy does not allow.
type Refusal struct{ reason string }

func (r *Refusal) Error() string { return "refused by the hub's policy: " + r.reason }

func refuse(format string, args ...any) error { return &Refusal{fmt.Sprintf(format, args...)} }

// Place is where a command starts, as it sees that.
type Place struct{ Top, Dir, Home string }

// Path checks a path that a command or a tool names. It may be a glob.
func (p *Policy) Path(name string, place Place) error {
	if p == nil || name == "" {
		return nil
	}
	absolute := func(name, dir string) string {
		if rest, ok := strings.CutPrefix(name+"/", "~/"); ok {
			return path.Join(place.Home, rest)
		} else if path.IsAbs(name) {
			return path.Clean(name)
		}
		return path.Join(dir, name)
	}
	named := absolute(name, absolute(place.Dir, place.Top))
	for _, denied := range p.denyPaths {
		pattern := absolute(denied, place.Top)
		for at := named; at != "/" && len(at) < 4096; at = path.Dir(at) {
			subject := at
			if denied != "~" && !strings.Contains(strings.TrimSuffix(denied, "/"), "/") { // a name, at any depth
				pattern, subject = path.Clean(denied), path.Base(at)
			}
			// A bare * is taken to mean other files, or nothing could be done in a directory.
			globs := strings.Trim(path.Base(at), "*") != "" && strings.ContainsAny(subject, "*?[{") && strings.Count(subject, "{")+strings.Count(subject, "*") < 8
			if doublestar.MatchUnvalidated(pattern, subject) || globs && doublestar.MatchUnvalidated(subject, pattern) {
				return refuse("the path %.200s is denied (%s); work with other files, or ask the hub's operator", name, denied)
			}
		}
	}
	return nil
}
