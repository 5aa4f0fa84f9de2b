package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"sandhub/session/wire"
)

const (
	// streamBudget is the default max_bytes.
	streamBudget = 16 << 10
	// answerBudget limits the text in one result, to about ten thousand tokens.
	answerBudget = 40 << 10
	// shortestCut is the length below which a string is not worth cutting.
	shortestCut = 512
	// minBatchBudget is the smallest budget for one answer of a batch, however many answers there are.
	minBatchBudget = 256
	maxImages      = 8
	// maxImage counts bytes of base64. Model providers reject a whole request over one image above 5 MB.
	maxImage     = 4 << 20
	maxImageSide = 8000
	// numberSize is about what a line number adds to a line.
	numberSize = 4
)

// fitResult cuts a result down to about answerBudget.
func fitResult(kind string, result object) {
	if answers, ok := result["answers"].([]any); ok && kind == "batch" && sizeOf(result, answerBudget) > answerBudget {
		for _, answer := range answers { // keep every answer, because any of them may be the failure
			answer, _ := answer.(object)
			if inner, ok := answer["result"].(object); ok {
				answer["result"] = fitInner(inner, max(answerBudget/len(answers), minBatchBudget))
			}
		}
		return
	}
	// The hub has cut these streams, and its offsets would be wrong after a second cut.
	streams := object{}
	for _, name := range append(wire.Streams[:], "output") {
		if text, ok := result[name]; ok && defaults(kind)["max_bytes"] != nil {
			streams[name] = text
			delete(result, name)
		}
	}
	fit(result, max(answerBudget-sizeOf(streams, answerBudget), answerBudget/5))
	maps.Copy(result, streams)
}

// fitInner cuts one result of a batch. It infers the tool from the result's fields.
func fitInner(result object, budget int) any {
	for field, kind := range map[string]string{"diff": "tree_diff", "entries": "list"} {
		if result[field] != nil {
			encoded, _ := wire.Marshal(result) // it was decoded from JSON
			fitted, _ := fitWhole(kind, encoded, budget)
			return fitted
		}
	}
	fit(result, budget)
	return result
}

// fit cuts a result down to budget, and marks it as truncated. It cuts the longest strings first, and
// then the ends of lists.
func fit(result object, budget int) {
	over := func() bool { return sizeOf(result, math.MaxInt) > budget }
	if result["parsed"] != nil && over() { // a partial value would look complete
		delete(result, "parsed")
		result["parse_error"] = "the value is too large for this answer; print less, or give max_bytes"
	}
	if !over() {
		return
	}
	result["truncated"] = true
	limit := budget
	for limit > min(shortestCut, budget/2) && sizeOf(result, limit) > budget {
		limit = limit * 3 / 4
	}
	cutStrings(result, limit)
	outputs, _ := result["outputs"].([]any)
	for name, value := range result {
		for list, _ := value.([]any); len(list) > 1 && over(); result[name] = list {
			list = list[:len(list)*3/4]
		}
	}
	if kept, _ := result["outputs"].([]any); len(kept) < len(outputs) {
		earlier, _ := result["outputs_dropped"].(json.Number)
		dropped, _ := earlier.Int64()
		result["outputs_dropped"] = int(dropped) + len(outputs) - len(kept)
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
			if text, _ := item.(string); len(text) > limit && name == "content" {
				value["truncated"] = true // a file of a read
			} else if len(text) > limit && slices.Contains(wire.Streams[:], name) {
				delete(value, "cut")
			}
		}
	}
	return value
}

// headAndTail cuts the middle out of a text, in the same way as the hub cuts output.
func headAndTail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head := boundary(text, limit/5)
	tail := boundary(text, len(text)-limit*4/5)
	return fmt.Sprintf("%s\n[... %d bytes cut ...]\n%s", text[:head], tail-head, text[tail:])
}

// boundary returns the start of the character at an offset.
func boundary(text string, offset int) int {
	for offset > 0 && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}

// fitFiles cuts the files of a read at line boundaries, so that the next read can continue from there.
// Long files get the budget that short ones do not use.
func fitFiles(files []wire.File) {
	total := func(limit int) (size int) {
		for _, file := range files {
			if file.Found != nil {
				kept := file.Content[:min(len(file.Content), limit)]
				size += len(kept) + numberSize*strings.Count(kept, "\n")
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
			file.Content = file.Content[:end]
			file.Truncated = true
		}
	}
}
