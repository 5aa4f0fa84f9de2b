package workspace

import (
	"encoding/json"
	"time"

	"sandhub/hub/store"
	"sandhub/hub/volume/snapshot"
	"sandhub/kernel"
	"sandhub/session/wire"
)

// SettingsOf returns the settings that a snapshot has.
func SettingsOf(taken *snapshot.Snapshot) (Settings, error) {
	return decodeSettings(string(taken.Settings))
}

// contentsOf returns the rows of a tree that equals a snapshot.
func contentsOf(taken *snapshot.Snapshot, layers treeLayers, keepsProcessIDs, withSkills bool) store.Contents {
	contents := store.Contents{Layers: layers.encode(), HasSkills: withSkills}
	for _, k := range taken.Kernels {
		lost, _ := json.Marshal(k.Lost) // it holds only strings
		contents.Kernels = append(contents.Kernels, store.Kernel{Name: k.Name, Language: k.Language, Save: k.Save, Count: k.Count, Lost: string(lost)})
	}
	for _, p := range taken.Processes {
		row := store.Process{Command: string(p.Command), StartedAt: time.Now().UnixNano()}
		if keepsProcessIDs {
			row.Number = p.Number
		}
		contents.Processes = append(contents.Processes, row)
	}
	if withSkills {
		contents.Skills = skillRows(taken.Skills)
	}
	return contents
}

func skillRows(skills []wire.Skill) (rows []store.Skill) {
	for _, skill := range skills {
		rows = append(rows, skillRow("", skill))
	}
	return rows
}

// takeContents makes the kernels and the skills in memory those that the database has just been given.
func (w *Workspace) takeContents(tree *Tree, contents store.Contents) error {
	var kernels []kernel.Captured
	for _, row := range contents.Kernels {
		kernels = append(kernels, kernel.Captured{Name: row.Name, Language: row.Language, Save: saveOf(row)})
	}
	tree.Kernels.Replace(kernels)
	if !contents.HasSkills {
		return nil
	}
	return w.Skills.reload()
}
