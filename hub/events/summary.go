package events

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const maxSummary = 1000

// Subject says what a call with some arguments is about. It leaves out those that carry data or secrets, such as env and stdin.
func Subject(arguments map[string]any) string {
	words := textsOf(arguments, "cmd", "code", "command")
	if argv, isList := arguments["cmd"].([]any); isList && len(argv) == len(words) {
		for i, word := range words {
			words[i] = quote(word)
		}
	}
	if arguments["stateful"] == true {
		words = textsOf(arguments, "content")
	}
	if words == nil {
		words = textsOf(arguments, "filename", "pattern", "paths", "files", "calls", "path", "from", "to", "id", "name", "kernel", "tag", "snapshot", "image")
	}
	return strings.Join(words, " ")
}

// textsOf returns the strings among some arguments, and in those that are lists. An object in a list stands for its path, or its tool.
func textsOf(arguments map[string]any, names ...string) (texts []string) {
	for _, name := range names {
		items, isList := arguments[name].([]any)
		if !isList {
			items = []any{arguments[name]}
		}
		for _, item := range items {
			if object, ok := item.(map[string]any); ok {
				item = object["path"]
				if item == nil {
					item = object["tool"]
				}
			}
			if text, ok := item.(string); ok {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// quote returns a word as one would type it in bash.
func quote(word string) string {
	quoted, err := syntax.Quote(word, syntax.LangBash)
	if err != nil { // it has a NUL byte
		return word
	}
	return quoted
}

// Summarize returns the start of a command or of code.
func Summarize(text string) string {
	if len(text) <= maxSummary {
		return text
	}
	return strings.ToValidUTF8(text[:maxSummary], "") + "…"
}
