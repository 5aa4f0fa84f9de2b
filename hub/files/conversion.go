package files

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"sandhub/hub/git"
	"sandhub/hub/pattern"
)

// git apply converts a file as git add does, patches the result, and converts that back. A patch of the
// raw bytes then fails, and git rejects the whole diff. See gitattributes(5).

var errConverted = errors.New("git apply would first convert it, as .gitattributes or core.autocrlf asks; copy it with read and write")

// attributes maps a name to "set", "unset" or a value. An unspecified attribute is "".
type attributes map[string]string

// attributeRule is a line of a .gitattributes.
type attributeRule struct {
	paths ignoreRules
	sets  attributes
}

// converter knows how git converts the files of a work tree.
type converter struct {
	// base is the directory with the .gitattributes files that git apply will read.
	base     string
	autoCRLF bool
	// info holds the rules of .git/info/attributes, which override all others.
	info []attributeRule
	// inDir caches the rules that apply in each directory, lowest precedence first.
	inDir map[string][]attributeRule
}

func newConverter(workTree, base string) *converter {
	repository, _ := git.RepositoryAt(workTree)
	config, _ := repository.Config() // outside a repository, git uses the defaults
	return &converter{
		base:     base,
		autoCRLF: config.IsTrue("core.autocrlf") || config.Get("core.autocrlf") == "input",
		info:     readAttributes(filepath.Join(repository.Common, "info", "attributes"), ""),
		inDir:    map[string][]attributeRule{},
	}
}

func readAttributes(file, dir string) []attributeRule {
	content, _ := git.ReadFile(file, maxIgnoreFile) // git also ignores an unreadable file
	return parseAttributes(dir, string(content))
}

func parseAttributes(dir, content string) (rules []attributeRule) {
	for line := range strings.Lines(strings.TrimPrefix(content, "\uFEFF")) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		written := strings.Fields(line)[0]
		glob := written
		if quoted, err := strconv.QuotedPrefix(line); err == nil && line[0] == '"' {
			written = quoted
			glob, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
		}
		compiled, err := pattern.CompileGitGlob(strings.TrimPrefix(glob, "/"))
		if err == nil {
			paths := ignoreRules{{dir: dir, glob: compiled, anchored: strings.Contains(glob, "/")}}
			rules = append(rules, attributeRule{paths, parseSettings(line[len(written):])})
		}
	}
	return rules
}

func parseSettings(text string) attributes {
	sets := attributes{}
	for word := range strings.FieldsSeq(text) {
		name, value, hasValue := strings.Cut(word, "=")
		switch {
		case word == "binary":
			sets["text"] = "unset"
		case word[0] == '-':
			sets[word[1:]] = "unset"
		case word[0] == '!':
			sets[word[1:]] = ""
		case hasValue:
			sets[name] = value
		default:
			sets[name] = "set"
		}
	}
	return sets
}

func (c *converter) rulesIn(dir string) []attributeRule {
	rules, known := c.inDir[dir]
	if known {
		return rules
	}
	if dir != "." {
		rules = c.rulesIn(path.Dir(dir))
	}
	if own := readAttributes(filepath.Join(c.base, dir, ".gitattributes"), strings.TrimPrefix(dir+"/", "./")); own != nil {
		rules = slices.Concat(rules, own)
	}
	c.inDir[dir] = rules
	return rules
}

func (c *converter) attributesOf(name string) attributes {
	found := attributes{}
	for _, rule := range slices.Concat(c.rulesIn(path.Dir(name)), c.info) {
		if rule.paths.match(name, false) {
			maps.Copy(found, rule.sets)
		}
	}
	if found["text"] == "" && found["eol"] == "" && c.autoCRLF {
		found["text"] = "auto"
	}
	return found
}

func (a attributes) has(name string) bool { return a[name] != "" && a[name] != "unset" }

// unpredictable reports whether git would convert a file in a way that only the host's git knows.
func (a attributes) unpredictable(existed bool) bool {
	return a.has("working-tree-encoding") || existed && (a.has("filter") || a.has("ident"))
}

// changesLineEnds reports whether git would turn some CRLF of this content into LF.
func (a attributes) changesLineEnds(ctx context.Context, v fileVersion) (bool, error) {
	if v.mode == linkMode || a["text"] == "unset" || !a.has("text") && !a.has("eol") {
		return false, nil
	}
	var stats textStats
	err := v.copyTo(ctx, &stats, 0, v.size())
	return stats.crlf > 0 && (a["text"] != "auto" || !stats.looksBinary()), err
}

// textStats counts what git looks at to tell text from binary data.
type textStats struct {
	cr, crlf, nul, printable, unprintable int
	last                                  byte
}

func (s *textStats) Write(data []byte) (int, error) {
	for _, b := range data {
		switch {
		case b == '\r':
			s.cr++
		case b == '\n':
			if s.last == '\r' {
				s.crlf++
			}
		case b == 0:
			s.nul++
		case b == 0x7F, b < ' ' && !strings.ContainsRune("\b\t\x1b\f", rune(b)):
			s.unprintable++
		default:
			s.printable++
		}
		s.last = b
	}
	return len(data), nil
}

func (s *textStats) looksBinary() bool {
	const endOfFile = 0x1A // Ctrl-Z, which ends a DOS text file
	unprintable := s.unprintable
	if s.last == endOfFile {
		unprintable--
	}
	return s.cr > s.crlf || s.nul > 0 || s.printable/128 < unprintable
}

// oldVersionInGit returns the content that git apply checks a binary patch against.
func (p filePatch) oldVersionInGit(ctx context.Context) (fileVersion, error) {
	sample := p.before
	onlyHashKnown := p.before.exists() && p.before.content == nil
	if onlyHashKnown {
		sample = p.after
	}
	converted, err := p.attributes.changesLineEnds(ctx, sample)
	if err != nil || !converted {
		return p.before, err
	}
	if onlyHashKnown || p.before.size() > maxDiffFile {
		return fileVersion{}, errConverted
	}
	var raw bytes.Buffer
	err = p.before.copyTo(ctx, &raw, 0, p.before.size())
	content := bytes.ReplaceAll(raw.Bytes(), []byte("\r\n"), []byte("\n"))
	return fileVersion{mode: p.before.mode, content: io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))}, err
}
