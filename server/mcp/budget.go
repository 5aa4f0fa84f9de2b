package mcp

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"sandhub/session/wire"
)

const (
	// streamBudget is the default max_bytes.
	streamBudget = 16 << 10
	// answerBudget bounds the text in one result: some ten thousand tokens.
	answerBudget = 40 << 10
	// shortestCut is the length below which a string is not worth cutting.
	shortestCut = 512
	maxImages   = 8
	// maxImage is in base64. Model providers refuse a whole request for one image above 5 MB.
	maxImage = 4 << 20
)

// fit cuts a result down to answerBudget: first its longest strings, then the ends of its lists.
func fit(result object) {
	if sizeOf(result, answerBudget) <= answerBudget {
		return
	}
	result["truncated"] = true
	limit := answerBudget
	for limit > shortestCut && sizeOf(result, limit) > answerBudget {
		limit = limit * 3 / 4
	}
	cutStrings(result, limit)
	for name, value := range result {
		for list, _ := value.([]any); len(list) > 1 && sizeOf(result, answerBudget) > answerBudget; result[name] = list {
			list = list[:len(list)*3/4]
		}
	}
}

// sizeOf estimates the size of a value whose strings are cut to limit.
func sizeOf(value any, limit int) int {
	size := 4
	switch value := value.(type) {
	case string:
		size += min(len(value), limit)
	case []any:
		for _, item := range value {
			size += sizeOf(item, limit)
		}
	case object:
		for name, item := range value {
			size += len(name) + sizeOf(item, limit)
		}
	}
	return size
}

func cutStrings(value any, limit int) any {
	switch value := value.(type) {
	case string:
		return headAndTail(value, limit)
	case []any:
		for i, item := range value {
			value[i] = cutStrings(item, limit)
		}
	case object:
		for name, item := range value {
			value[name] = cutStrings(item, limit)
		}
	}
	return value
}

// headAndTail cuts as the hub cuts output.
func headAndTail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := boundary(text, limit/5), boundary(text, len(text)-limit*4/5)
	return fmt.Sprintf("%s\n[... %d bytes cut ...]\n%s", text[:head], tail-head, text[tail:])
}

// boundary returns the start of the character at an offset.
func boundary(text string, offset int) int {
	for offset > 0 && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}

// fitFiles cuts a read at the ends of lines, so that the next one can go on from there. Short files
// leave their share to the long ones.
func fitFiles(files []wire.File) {
	total := func(limit int) (size int) {
		for _, file := range files {
			if file.Found != nil {
				size += min(len(file.Content), limit)
			}
		}
		return size
	}
	limit := answerBudget
	for total(limit) > answerBudget {
		limit = limit * 9 / 10
	}
	for _, file := range files {
		if file.Found != nil && len(file.Content) > limit {
			end := boundary(file.Content, limit)
			if line := strings.LastIndexByte(file.Content[:end], '\n'); line >= 0 {
				end = line + 1
			}
			file.Content, file.Truncated = file.Content[:end], true
		}
	}
}
