package tool

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sandhub/kernel"
	"sandhub/session/wire"
)

const (
	// tracebackSpan is how much of the end of a job's output is searched for frames.
	tracebackSpan = 64 << 10
	maxFrames     = 3
)

var (
	pythonFrame = regexp.MustCompile(`(?m)^[ |]+File "([^"\n]+)", line (\d+)`)
	nodeFrame   = regexp.MustCompile(`(?m)^(?: +at (?:.* \()?)?(?:file://)?(/.+\.[cm]?js):(\d+)(?::\d+\)?)?$`)
)

// addTracebackSource adds the source around the innermost frames of a traceback, one for each file of the tree.
func (e *execution) addTracebackSource() {
	job, err := e.call.Workspace.Processes.Find(e.call.Record.Process)
	if err != nil {
		return
	}
	output := string(job.Logs[0].Read(nil, max(0, job.Logs[0].End()-tracebackSpan), tracebackSpan).Data)
	frames := pythonFrame.FindAllStringSubmatch(output, -1)
	slices.Reverse(frames)
	var shown []string
	for _, frame := range append(frames, nodeFrame.FindAllStringSubmatch(output, -1)...) {
		name := strings.TrimPrefix(path.Clean(frame[1]), e.call.Tree.View.Files+"/")
		foreign := !filepath.IsLocal(name) || name[0] == '<' || strings.Contains(name, "site-packages/") || strings.Contains(name, "node_modules/")
		if foreign || slices.Contains(shown, name) || len(shown) == maxFrames || e.call.CheckPath(name) != nil {
			continue
		}
		shown = append(shown, name)
		if found, err := readFiles(e.ctx, e.call, wire.Read{Paths: []string{name}}); err == nil && found.Files[0].Error == nil {
			line, _ := strconv.Atoi(frame[2])
			e.addSource(name, found.Files[0].Content, line)
		}
	}
}

func (e *execution) addSource(name, source string, line int) {
	if around := kernel.SourceAround(source, line); around != "" {
		e.add(fmt.Sprintf("\n--- %s, around line %d ---\n%s", name, line, around))
	}
}
