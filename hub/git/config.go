package git

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"
	"strings"
)

// MaxConfig is the largest configuration file that is read, in bytes.
const MaxConfig = 4 << 20

// Setting is one variable of a configuration file.
type Setting struct {
	// Key is as "git config --list" prints it: the section and the name are in lower case.
	Key   string
	Value string
}

// Config is a list of settings. A later setting overrides an earlier one.
type Config []Setting

// Values returns all values of a key.
func (c Config) Values(key string) (values []string) {
	for _, setting := range c {
		if setting.Key == key {
			values = append(values, setting.Value)
		}
	}
	return values
}

// Get returns the last value of a key, or "".
func (c Config) Get(key string) string {
	for _, setting := range slices.Backward(c) {
		if setting.Key == key {
			return setting.Value
		}
	}
	return ""
}

// IsTrue reports whether a key has one of the values that git reads as true.
func (c Config) IsTrue(key string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(c.Get(key)))
}

// NewHash returns the hash function for the object ids of a repository with this configuration.
func (c Config) NewHash() hash.Hash {
	if c.Get("extensions.objectformat") == "sha256" {
		return sha256.New()
	}
	return sha1.New()
}

var (
	quoteSubsection = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	quoteValue      = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

// String returns the text of a file with these settings.
func (c Config) String() string {
	var out strings.Builder
	current := ""
	for _, setting := range c {
		dot := strings.LastIndexByte(setting.Key, '.')
		if header := setting.Key[:dot]; header != current {
			current = header
			if section, subsection, ok := strings.Cut(header, "."); ok {
				fmt.Fprintf(&out, "[%s \"%s\"]\n", section, quoteSubsection.Replace(subsection))
			} else {
				fmt.Fprintf(&out, "[%s]\n", section)
			}
		}
		fmt.Fprintf(&out, "\t%s = \"%s\"\n", setting.Key[dot+1:], quoteValue.Replace(setting.Value))
	}
	return out.String()
}

// ParseConfig parses the syntax of git-config(1). It does not follow includes. A name without a value is
// "true".
func ParseConfig(text string) (config Config, err error) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\uFEFF"), "\r\n", "\n") + "\n"
	p := configParser{rest: text}
	header := ""
	// Each key repeats its header, so a long header over many names could take far more memory than the file.
	room := 16 * MaxConfig
	for ok := true; ok && room > 0; {
		p.skip(" \t\r\n")
		switch {
		case p.rest == "":
			return config, nil
		case p.take("#") || p.take(";"):
			p.skipLine()
		case p.take("["):
			header, ok = p.header()
		default:
			var setting Setting
			setting, ok = p.setting(header)
			config = append(config, setting)
			room -= len(setting.Key) + 64
		}
	}
	read := strings.TrimSuffix(text[:len(text)-len(p.rest)], "\n")
	return nil, fmt.Errorf("line %d of the configuration cannot be read", 1+strings.Count(read, "\n"))
}

// configParser consumes a text that ends in a newline.
type configParser struct{ rest string }

const (
	letters        = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	nameCharacters = letters + "0123456789-"
)

// skip consumes a run of the characters, and returns it.
func (p *configParser) skip(characters string) string {
	before := p.rest
	p.rest = strings.TrimLeft(p.rest, characters)
	return before[:len(before)-len(p.rest)]
}

func (p *configParser) skipLine() { _, p.rest, _ = strings.Cut(p.rest, "\n") }

func (p *configParser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// next consumes a byte. The end of the text reads as the end of a line.
func (p *configParser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	b := p.rest[0]
	p.rest = p.rest[1:]
	return b
}

// header reads what follows a [, and returns "section" or "section.subsection".
func (p *configParser) header() (string, bool) {
	header := []byte(strings.ToLower(p.skip(nameCharacters + ".")))
	if p.take("]") {
		return string(header), len(header) > 0
	}
	if p.skip(" \t\r") == "" || !p.take(`"`) {
		return "", false
	}
	header = append(header, '.')
	for !p.take(`"`) {
		p.take(`\`)
		b := p.next()
		if b == '\n' {
			return "", false
		}
		header = append(header, b)
	}
	return string(header), p.take("]")
}

func (p *configParser) setting(header string) (Setting, bool) {
	name := p.skip(nameCharacters)
	if header == "" || strings.IndexAny(name, letters) != 0 {
		return Setting{}, false
	}
	setting := Setting{Key: header + "." + strings.ToLower(name), Value: "true"}
	p.skip(" \t")
	if p.take("\n") {
		return setting, true
	}
	if !p.take("=") {
		return Setting{}, false
	}
	var ok bool
	setting.Value, ok = p.value()
	return setting, ok
}

var valueEscapes = map[byte]string{'\n': "", 't': "\t", 'b': "\b", 'n': "\n", '\\': `\`, '"': `"`}

func (p *configParser) value() (string, bool) {
	var value []byte
	quoted := false
	for {
		spaces := ""
		if !quoted {
			spaces = p.skip(" \t\r")
		}
		b := p.next()
		if b == '\n' {
			return string(value), !quoted
		}
		if !quoted && (b == '#' || b == ';') {
			p.skipLine()
			return string(value), true
		}
		if len(value) > 0 {
			value = append(value, spaces...)
		}
		switch b {
		case '"':
			quoted = !quoted
		case '\\':
			escaped, known := valueEscapes[p.next()]
			if !known {
				return "", false
			}
			value = append(value, escaped...)
		default:
			value = append(value, b)
		}
	}
}
