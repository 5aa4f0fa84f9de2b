package kernel

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed drivers/*.sh drivers/*.cjs drivers/*.py drivers/sandhub_kernel/*.py
var drivers embed.FS

// The languages with a driver of their own. Any other name is that of an installed Jupyter kernel.
const (
	Python     = "python"
	JavaScript = "javascript"
	Bash       = "bash"
)

// BuiltIn lists the languages with a driver of their own.
var BuiltIn = []string{Python, JavaScript, Bash}

// Install writes the drivers into dir, which sandboxes must be able to read. It leaves alone the
// files that are up to date, so it needs no free space to run again.
func Install(dir string) error {
	return fs.WalkDir(drivers, "drivers", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(dir, strings.TrimPrefix(name, "drivers"))
		mode := fs.FileMode(0o644)
		if entry.IsDir() {
			mode = 0o755
			err = os.MkdirAll(path, mode)
		} else {
			want, _ := drivers.ReadFile(name)
			if have, _ := os.ReadFile(path); !bytes.Equal(have, want) {
				err = os.WriteFile(path, want, mode)
			}
		}
		if err != nil {
			return err
		}
		return os.Chmod(path, mode) // whatever the umask
	})
}

// Command returns the command line of a language's driver. dir is where the sandbox sees what
// Install wrote. The driver expects its control socket as descriptor 3. It moves to startDir, unless that is empty.
func Command(dir, language, startDir string) []string {
	if slices.Contains(BuiltIn, language) {
		return launcher(dir, language, startDir)
	}
	return launcher(dir, "jupyter", startDir, language)
}

// LanguagesCommand returns a command line that prints the languages that can run, one a line.
func LanguagesCommand(dir string) []string { return launcher(dir, "languages") }

// PythonCommand returns the command line of the interpreter that Python kernels use.
func PythonCommand(dir string, args ...string) []string {
	return launcher(dir, append([]string{"interpreter"}, args...)...)
}

// SurveyCommand returns a command line that reads Python source and prints a Survey of it.
func SurveyCommand(dir string) []string {
	return PythonCommand(dir, "-I", filepath.Join(dir, "survey.py"))
}

// ScriptCheckCommand returns a command line that reads JavaScript, and prints its error of syntax.
func ScriptCheckCommand(dir string) []string {
	return []string{"node", filepath.Join(dir, "node-check.cjs")}
}

// Survey is what Python's own parser finds in a piece of source, which it does not run.
type Survey struct {
	// Problem is a syntax error, at Line.
	Problem string `json:"problem"`
	Line    int    `json:"line"`
	// Markup says that the source is no Python, but HTML or CSS.
	Markup     bool `json:"markup"`
	Statements int  `json:"statements"`
	Imports    []struct {
		Module string   `json:"module"`
		Names  []string `json:"names"`
		// Local says that the module is a file or a package in the tree.
		Local bool `json:"local"`
	} `json:"imports"`
}

// SurveyRequest is the input of SurveyCommand.
type SurveyRequest struct {
	Source string `json:"source"`
	// Filename is where the source is to be. Its directory may hold modules.
	Filename string `json:"filename"`
	// Cell allows what only a kernel understands, such as magics.
	Cell bool `json:"cell"`
	// Suspects are modules to look for in the whole tree, since source can move its search path.
	Suspects []string `json:"suspects"`
}

func launcher(dir string, args ...string) []string {
	return append([]string{"/bin/sh", filepath.Join(dir, "launch.sh")}, args...)
}

// encode returns a request as the language's driver reads it.
func encode(language string, req request) []byte {
	if language != Bash {
		line, _ := json.Marshal(req) // it holds only strings and numbers
		return append(line, '\n')
	}
	// Bash reads its requests as its script. Each step is a line of its own, since some errors make
	// bash drop the rest of a line, and no loop surrounds the cell for a stray break to end.
	code := strings.ReplaceAll(req.Code, "\x00", "")
	switch req.Op {
	case "run":
	case "save", "capture":
		return fmt.Appendf(nil, "{ __sandhub_arguments=${*+${*@Q}}; __sandhub_read %d; __sandhub_%s; } 2>/dev/null\n%s", len(req.Path), req.Op, req.Path)
	case "environment":
		return encodeEnvironmentForBash("__sandhub_set_variable", req.Env)
	case "override":
		return encodeEnvironmentForBash("__sandhub_override", req.Env)
	case "end_override":
		return []byte("{ __sandhub_end_override; } 2>/dev/null\n")
	case "restore": // what a function declared would be local to it
		return fmt.Appendf(nil, "{ __sandhub_read %d; } 2>/dev/null\n%s"+
			"{ __sandhub_open_save && builtin source \"$__sandhub_code\" </dev/null >/dev/null 250>&-; } 2>/dev/null\n"+
			"{ __sandhub_restored; } 2>/dev/null\n", len(req.Path), req.Path)
	default:
		before := string([]rune(code)[:min(req.Cursor, len([]rune(code)))])
		return fmt.Appendf(nil, "{ __sandhub_read %d; __sandhub_%s; } 2>/dev/null\n%s", len(before), req.Op, before)
	}
	return fmt.Appendf(nil, "{ __sandhub_read %d; } 2>/dev/null\n%s"+
		"__sandhub_begin; builtin source /dev/fd/251 251<<<\"$__sandhub_code\" </dev/null 250>&-\n"+
		"{ __sandhub_end $?; } 2>/dev/null\n", len(code), code)
}
