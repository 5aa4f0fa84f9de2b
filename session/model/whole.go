package model

import (
	"encoding/json"
	"strconv"
	"strings"

	"sandhub/session/wire"
)

// fitWhole cuts the results that must be cut between items: a diff between files, and a list between entries.
func fitWhole(kind string, encoded json.RawMessage, budget int) (fitted json.RawMessage, ok bool) {
	var result any
	switch kind {
	case "tree_diff":
		result = fitDiff(as[wire.TreeDiff](encoded), budget)
	case "list":
		result = fitEntries(as[wire.Entries](encoded), budget)
	default:
		return nil, false
	}
	fitted, _ = wire.Marshal(result) // it was decoded from JSON
	return fitted, true
}

// fitDiff drops the files that do not fit, and lists them as skipped.
func fitDiff(diff wire.TreeDiff, budget int) wire.TreeDiff {
	var kept strings.Builder
	for _, patch := range splitDiff(diff.Diff) {
		if kept.Len()+len(patch) <= budget {
			kept.WriteString(patch)
			continue
		}
		diff.Truncated = true
		diff.Skipped = append(diff.Skipped, wire.Skip{Path: pathOfPatch(patch), Reason: "its changes do not fit in an answer over MCP"})
	}
	diff.Diff = kept.String()
	room := budget / 2
	for i, skip := range diff.Skipped {
		room -= len(skip.Path) + len(skip.Reason)
		if room < 0 {
			diff.SkippedMore += len(diff.Skipped) - i
			diff.Skipped = diff.Skipped[:i]
			break
		}
	}
	return diff
}

const patchHeader = "diff --git "

// splitDiff returns the patch of each file. A file that changes type has two headers, which stay in one patch.
func splitDiff(diff string) (patches []string) {
	var start, offset int
	header := ""
	for line := range strings.Lines(diff) {
		if strings.HasPrefix(line, patchHeader) && line != header {
			if offset > start {
				patches = append(patches, diff[start:offset])
			}
			start = offset
			header = line
		}
		offset += len(line)
	}
	if offset > start {
		patches = append(patches, diff[start:])
	}
	return patches
}

// pathOfPatch returns the path in a patch's header. The header's two names have the same length.
func pathOfPatch(patch string) string {
	names, _, _ := strings.Cut(strings.TrimPrefix(patch, patchHeader), "\n")
	name := names[:len(names)/2]
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	return strings.TrimPrefix(name, "a/")
}

// fitEntries shortens a page, so that next still leads to the first entry that is left out.
func fitEntries(page wire.Entries, budget int) wire.Entries {
	const entrySize = 64
	for i, entry := range page.Entries {
		budget -= entrySize + len(entry.Path)
		if budget < 0 && i+1 < len(page.Entries) && !strings.ContainsRune(entry.Path, '\uFFFD') { // a path that was not UTF-8 cannot be the cursor
			page.Entries = page.Entries[:i+1]
			page.Truncated = true
			page.Next = entry.Path
			break
		}
	}
	return page
}

// withoutHugeValues removes sandbox-controlled values from a result if decoding them could take a
// hundred times their size in memory. No model could read that much anyway.
func withoutHugeValues(kind string, encoded json.RawMessage) json.RawMessage {
	if wire.CheckJSON(encoded) == nil {
		return encoded
	}
	fields := as[map[string]json.RawMessage](encoded)
	if fields["parsed"] != nil {
		delete(fields, "parsed")
		fields["parse_error"] = json.RawMessage(`"the value is too large for an answer over MCP; print less"`)
	}
	if kind == "process_wait" && fields["cell"] != nil {
		fields["cell"] = withoutHugeValues("kernel_run", fields["cell"])
	}
	if kind == "kernel_run" { // its outputs are decoded by their type
		delete(fields, "outputs")
	} else if outputs := fields["outputs"]; outputs != nil {
		fields["outputs_dropped"], _ = wire.Marshal(len(as[[]json.RawMessage](outputs)) + as[int](fields["outputs_dropped"]))
		fields["outputs"] = json.RawMessage("[]")
	}
	if kind == "batch" {
		answers := as[[]map[string]json.RawMessage](fields["answers"])
		for _, answer := range answers {
			if answer["result"] != nil {
				answer["result"] = withoutHugeValues("", answer["result"])
			}
		}
		fields["answers"], _ = wire.Marshal(answers)
	}
	smaller, _ := wire.Marshal(fields) // it was decoded from JSON
	return smaller
}
