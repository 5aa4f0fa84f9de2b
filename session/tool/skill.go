package tool

import (
	"context"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"sandhub/hub/events"
	"sandhub/session/call"
	"sandhub/session/wire"
)

const (
	maxSkillSize   = 64 << 10
	maxSkillParams = 50
)

var (
	skillName = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)
	// Lower case keeps an argument from replacing PATH, LD_PRELOAD or BASH_ENV.
	paramName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
)

func skillTools() []*call.Tool {
	return []*call.Tool{
		call.Define("skill_save", 0, saveSkill, "Saves a command as a new tool of this workspace, or replaces the skill of that name. "+
			"The tool takes each of params as a string, runs for up to 10 minutes, and answers as exec does."),
		call.Define("skill_list", call.Reads, listSkills, "Lists the workspace's skills."),
		call.Define("skill_delete", 0, deleteSkill, "Deletes a skill."),
		call.Define("tools", call.Reads|call.Passive, listTools, "Lists the tools that the token may call, with the workspace's skills."),
	}
}

func saveSkill(_ context.Context, c *call.Call, args wire.SkillSave) (wire.Skill, error) {
	_, replaces := c.Workspace.Skills.Find(args.Name)
	size := len(args.Description) + len(args.Cmd)
	for name, description := range args.Params {
		size += len(description)
		if len(name) > 64 || !paramName.MatchString(name) || name == "workspace" || name == "tree" {
			return args.Skill, wire.Invalid.Errorf("%.100q cannot be a parameter's name; use lower-case letters, digits and _, and neither workspace nor tree", name)
		}
	}
	switch {
	case len(args.Name) > 64 || !skillName.MatchString(args.Name):
		return args.Skill, wire.Invalid.Errorf("%.100q cannot be a skill's name; use up to 64 lower-case letters, digits, _ and -, starting with a letter", args.Name)
	case c.Router.IsBuiltIn(args.Name) && !replaces:
		return args.Skill, wire.Conflict.Errorf("%q is a built-in tool; choose another name", args.Name)
	case size > maxSkillSize || len(args.Params) > maxSkillParams:
		return args.Skill, wire.Limit.Errorf("a skill has at most %d KiB of text and %d parameters; keep a long script in a file, and call that", maxSkillSize>>10, maxSkillParams)
	}
	return args.Skill, c.Workspace.Skills.Save(args.Skill)
}

func listSkills(_ context.Context, c *call.Call, _ wire.Target) (wire.Skills, error) {
	return wire.Skills{Skills: append([]wire.Skill{}, c.Workspace.Skills.List()...)}, nil
}

func deleteSkill(_ context.Context, c *call.Call, args wire.Named) (wire.None, error) {
	return wire.None{}, c.Workspace.Skills.Delete(args.Name)
}

// skillSchema is what a skill takes besides its parameters.
var skillSchema = sync.OnceValue(func() *jsonschema.Schema {
	schema := call.SchemaOf(reflect.TypeFor[wire.Target]())
	options := call.SchemaOf(reflect.TypeFor[wire.OutputOptions]())
	for _, name := range []string{"max_bytes", "clean"} {
		schema.Properties[name] = options.Properties[name]
	}
	schema.Properties["answer_after_ms"] = call.SchemaOf(reflect.TypeFor[wire.Early]()).Properties["answer_after_ms"]
	return schema
})

var skillResults = []call.Result{call.ResultOf[wire.Ran](""), call.Unfinished}

// OfSkill makes a tool of a skill. Its arguments never become part of the script.
func OfSkill(skill wire.Skill) *call.Tool {
	tool := call.Define(skill.Name, 0, func(ctx context.Context, c *call.Call, args map[string]any) (wire.Ran, error) {
		c.Record.Summary = events.Summarize(skill.Cmd)
		job := wire.Exec{Cmd: wire.Cmd{Script: skill.Cmd}, Env: map[string]string{}, TimeoutMS: maxJobTimeoutMS}
		for name := range skill.Params {
			job.Env[name], _ = args[name].(string)
		}
		// A parameter of one of these names is a string, and so is not taken for the option.
		maxBytes, _ := args["max_bytes"].(float64)
		job.MaxBytes = int(maxBytes)
		job.Clean = args["clean"] == true
		if err := c.CheckCommand(ctx, job); err != nil {
			return wire.Ran{}, err
		}
		return runJob(ctx, c, job)
	}, skill.Description)
	tool.Results = skillResults
	tool.Input = func() *jsonschema.Schema {
		schema := skillSchema().CloneSchemas()
		schema.Title = ""
		schema.Required = slices.Sorted(maps.Keys(skill.Params))
		schema.PropertyOrder = slices.Concat(schema.Required, schema.PropertyOrder)
		for name, description := range skill.Params {
			schema.Properties[name] = &jsonschema.Schema{Type: "string", Description: description}
		}
		return schema
	}
	return tool
}

func listTools(_ context.Context, c *call.Call, _ wire.Target) (list wire.Tools, _ error) {
	for _, tool := range c.Router.Offered(c.Grant, c.Workspace) {
		list.Tools = append(list.Tools, tool.Describe())
	}
	return list, nil
}
