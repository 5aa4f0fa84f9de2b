package e2b

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	"sandhub/kernel"
	"sandhub/session/wire"
)

const (
	maxContexts = 256
	typeScript  = "typescript"
)

// codeContext is a kernel, whose name is its ID. That starts with its first cell.
type codeContext struct {
	ID       string `json:"id"`
	Language string `json:"language"`
	Cwd      string `json:"cwd"`
}

// languageNamed returns E2B's full name of a language.
func languageNamed(name string) string {
	name = cmp.Or(strings.ToLower(strings.TrimSpace(name)), kernel.Python)
	return cmp.Or(map[string]string{"js": kernel.JavaScript, "ts": typeScript}[name], name)
}

// kernelLanguage returns the hub's name of the language.
func (c codeContext) kernelLanguage() string {
	return cmp.Or(map[string]string{typeScript: kernel.JavaScript, "r": "ir"}[c.Language], c.Language)
}

// defaultContext returns the kernel that the hub's own clients also get for a language.
func defaultContext(language string) codeContext {
	c := codeContext{Language: languageNamed(language), Cwd: home}
	c.ID = c.kernelLanguage()
	return c
}

func (s *sandbox) contexts() []codeContext {
	return append([]codeContext{defaultContext(kernel.Python), defaultContext(kernel.JavaScript)}, s.record().Contexts...)
}

func (s *sandbox) findContext(id string) (codeContext, error) {
	for _, each := range s.contexts() {
		if each.ID == id {
			return each, nil
		}
	}
	return codeContext{}, wire.NotFound.Errorf("no context %.100q; see listCodeContexts", id)
}

func listContexts(w http.ResponseWriter, _ *http.Request, box *sandbox) error {
	writeJSON(w, http.StatusOK, box.contexts())
	return nil
}

func (a *Adapter) createContext(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	var made codeContext
	if err := readJSON(w, r, &made); err != nil {
		return err
	}
	made = codeContext{ID: "context-" + strings.ToLower(rand.Text()[:12]), Language: languageNamed(made.Language), Cwd: absolute(made.Cwd)}
	if _, err := realDirectory(r.Context(), box, made.Cwd); err != nil {
		return err
	}
	list, err := ask[wire.Kernels](r.Context(), box.caller(), "kernel_list", wire.Target{})
	if err != nil {
		return err
	}
	if !slices.Contains(list.Languages, made.kernelLanguage()) { // the JavaScript SDK shows the text of no other status
		return wire.NotFound.Errorf("no language %.100q; there are %s, and any Jupyter kernel that you install", made.Language, strings.Join(list.Languages, ", "))
	}
	box.changing.Lock()
	defer box.changing.Unlock()
	if len(box.record().Contexts) >= maxContexts {
		return wire.Limit.Errorf("the sandbox has %d contexts, which is the limit; remove one", maxContexts)
	}
	if err := box.update(func(r *record) { r.Contexts = append(slices.Clip(r.Contexts), made) }); err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, made)
	return nil
}

func stopKernel(ctx context.Context, box *sandbox, name string) error {
	_, err := do[wire.None](ctx, box.caller(), "kernel_stop", wire.KernelRef{Kernel: name})
	if hasCode(err, wire.NotFound) { // it has run no cell
		return nil
	}
	return err
}

func restartContext(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	found, err := box.findContext(r.PathValue("id"))
	if err == nil {
		err = stopKernel(r.Context(), box, found.ID)
	}
	if err == nil {
		writeJSON(w, http.StatusOK, nil)
	}
	return err
}

func (a *Adapter) removeContext(w http.ResponseWriter, r *http.Request, box *sandbox) error {
	found, err := box.findContext(r.PathValue("id"))
	if err == nil {
		err = stopKernel(r.Context(), box, found.ID)
	}
	if err != nil {
		return err
	}
	box.changing.Lock()
	defer box.changing.Unlock()
	err = box.update(func(r *record) {
		r.Contexts = slices.DeleteFunc(slices.Clone(r.Contexts), func(other codeContext) bool { return other == found })
	})
	if err == nil {
		writeJSON(w, http.StatusOK, nil)
	}
	return err
}
