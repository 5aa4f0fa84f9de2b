package workspace

import (
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"sandhub/hub/events"
	"sandhub/hub/process"
	"sandhub/hub/store"
	"sandhub/session/wire"
)

const maxSkills = 100

// Skills holds a workspace's saved commands. They live in the database, where no command can change them.
type Skills struct {
	workspace string
	store     *store.Store
	feed      *events.Feed
	// writing is held to change the database and the map together. It is taken before mu.
	writing sync.Mutex

	mu     sync.Mutex
	byName map[string]wire.Skill
}

func newSkills(workspace string, db *store.Store, feed *events.Feed) *Skills {
	return &Skills{workspace: workspace, store: db, feed: feed, byName: map[string]wire.Skill{}}
}

func skillRow(workspace string, skill wire.Skill) store.Skill {
	params, _ := json.Marshal(skill.Params) // it holds only strings
	return store.Skill{Workspace: workspace, Name: skill.Name, Description: skill.Description, Cmd: skill.Cmd, Params: string(params)}
}

func (s *Skills) load(row store.Skill) error {
	skill := wire.Skill{Name: row.Name, Description: row.Description, Cmd: row.Cmd}
	err := json.Unmarshal([]byte(row.Params), &skill.Params)
	s.put(skill)
	return err
}

// reload follows a change that a restore has made to the database.
func (s *Skills) reload() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	rows, err := s.store.SkillsOf(s.workspace)
	if err != nil {
		return err
	}
	fresh := newSkills(s.workspace, s.store, s.feed)
	for _, row := range rows {
		err = errors.Join(err, fresh.load(row))
	}
	s.mu.Lock()
	changed := !reflect.DeepEqual(s.byName, fresh.byName)
	s.byName = fresh.byName
	s.mu.Unlock()
	if changed {
		s.feed.Publish(wire.Activity{Kind: "skill", State: "restored"})
	}
	return err
}

func (s *Skills) put(skill wire.Skill) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byName[skill.Name] = skill
}

// Find finds a skill by its name.
func (s *Skills) Find(name string) (wire.Skill, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	skill, found := s.byName[name]
	return skill, found
}

// List returns the skills in the order of their names.
func (s *Skills) List() []wire.Skill {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.byName), func(a, b wire.Skill) int { return strings.Compare(a.Name, b.Name) })
}

// Save adds a skill, or replaces the one with its name.
func (s *Skills) Save(skill wire.Skill) error {
	if err := (process.Command{Script: skill.Cmd}).Check(); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, replaces := s.Find(skill.Name); !replaces && len(s.List()) >= maxSkills {
		return wire.Limit.Errorf("this workspace has %d skills, which is the limit; delete one with skill_delete", maxSkills)
	}
	if err := s.store.SaveSkill(skillRow(s.workspace, skill)); err != nil {
		return err
	}
	s.put(skill)
	s.feed.Publish(wire.Activity{Kind: "skill", State: "saved", Call: wire.Call{Summary: skill.Name}})
	return nil
}

// Delete deletes a skill.
func (s *Skills) Delete(name string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if _, found := s.Find(name); !found {
		return wire.NotFound.Errorf("no skill %.100q in this workspace; see skill_list", name)
	}
	if err := s.store.DeleteSkill(s.workspace, name); err != nil {
		return err
	}
	s.mu.Lock()
	delete(s.byName, name)
	s.mu.Unlock()
	s.feed.Publish(wire.Activity{Kind: "skill", State: "deleted", Call: wire.Call{Summary: name}})
	return nil
}
