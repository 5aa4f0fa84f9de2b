package wire

// ContainerBuild is the arguments of container_build.
type ContainerBuild struct {
	Tag        string            `json:"tag" jsonschema:"the image's name, under the hub's registry prefix"`
	Context    string            `json:"context,omitempty" holds:"path" default:"." jsonschema:"the build context, a directory in the tree"`
	Dockerfile string            `json:"dockerfile,omitempty" holds:"path" jsonschema:"a path relative to the tree's root; by default Dockerfile in the context"`
	BuildArgs  map[string]string `json:"build_args,omitempty" holds:"secret" jsonschema:"values for ARG"`
	TimeoutMS  int64             `json:"timeout_ms,omitempty" range:"1,600000" default:"600000" jsonschema:"stop the build after this long"`
	Target
}

// ContainerPush is the arguments of container_push.
type ContainerPush struct {
	Tag string `json:"tag" jsonschema:"an image that container_build made"`
	Target
}

// Container is the result of container_build and container_push.
type Container struct {
	ExitCode int    `json:"exit_code"`
	TimedOut bool   `json:"timed_out"`
	Image    string `json:"image,omitempty" jsonschema:"the id of the image that was built"`
	Digest   string `json:"digest,omitempty" jsonschema:"the digest of the manifest that was pushed"`
	Stdout   string `json:"stdout" jsonschema:"the last 40 lines"`
	Stderr   string `json:"stderr" jsonschema:"the last 40 lines"`
}
