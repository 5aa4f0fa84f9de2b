package hub

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"sandhub/hub/store"
	"sandhub/session/wire"
)

const maxSkills = 100

// Skill is a saved command. It lives in the database, where no command can change it.
type Skill struct {
	Name, Description, Cmd string
	// Params describes, by name, the environment variables that a caller gives.
	Params map[string]string
}

func (w *Workspace) loadSkill(row store.Skill) error {
	skill := Skill{Name: row.Name, Description: row.Description, Cmd: row.Cmd}
	err := json.Unmarshal([]byte(row.Params), &skill.Params)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.skills[skill.Name] = skill
	return err
}

// Skill finds a skill by its name.
func (w *Workspace) Skill(name string) (Skill, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	skill, ok := w.skills[name]
	return skill, ok
}

// Skills returns the workspace's skills by name.
func (w *Workspace) Skills() []Skill {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.SortedFunc(maps.Values(w.skills), func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
}

// SaveSkill adds a skill, or replaces the one of its name.
func (w *Workspace) SaveSkill(ctx context.Context, skill Skill) error {
	if err := (Command{Script: skill.Cmd}).check(); err != nil {
		return err
	}
	if err := w.enterGate(ctx); err != nil {
		return err
	}
	defer w.gate.leave()
	if _, replaces := w.Skill(skill.Name); !replaces && len(w.Skills()) >= maxSkills {
		return wire.Limit.Errorf("this workspace has %d skills, which is the limit; delete one with skill_delete", maxSkills)
	}
	params, _ := json.Marshal(skill.Params) // a map of strings
	row := store.Skill{Workspace: w.ID, Name: skill.Name, Description: skill.Description, Cmd: skill.Cmd, Params: string(params)}
	if err := w.hub.store.SaveSkill(row); err != nil {
		return err
	}
	defer w.feed.note(Activity{Kind: "skill", State: "saved", Call: store.Call{Summary: skill.Name}})
	return w.loadSkill(row)
}

// DeleteSkill deletes a skill.
func (w *Workspace) DeleteSkill(ctx context.Context, name string) error {
	if err := w.enterGate(ctx); err != nil {
		return err
	}
	defer w.gate.leave()
	if _, ok := w.Skill(name); !ok {
		return wire.NotFound.Errorf("no skill %.100q in this workspace; see skill_list", name)
	}
	if err := w.hub.store.DeleteSkill(w.ID, name); err != nil {
		return err
	}
	defer w.feed.note(Activity{Kind: "skill", State: "deleted", Call: store.Call{Summary: name}})
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.skills, name)
	return nil
}
