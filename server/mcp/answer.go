package mcp

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"sandhub/session/wire"
)

// answer returns a result both as text and as structured data, because clients show only one or the other.
func answer(kind string, args arguments, encoded json.RawMessage) *sdk.CallToolResult {
	if kind == "read" {
		files := as[wire.Files](encoded)
		if !args.exact {
			fitFiles(files.Files)
		}
		first := as[wire.Read](args.encode()).Offset
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: filesText(files, max(first, 1))}}, StructuredContent: files}
	}
	if fitted, ok := fitWhole(kind, encoded, answerBudget); ok {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: textOf(kind, fitted)}}, StructuredContent: fitted}
	}
	result, err := decodeObject(withoutHugeValues(kind, encoded))
	if err != nil {
		return failure(fmt.Errorf("the call ran, but its result cannot be read: %w", err))
	}
	var images []sdk.Content
	if kind == "kernel_run" {
		result["outputs"], images = splitOutputs(as[wire.Cell](encoded).Outputs)
	}
	if !args.exact {
		fitResult(kind, result)
	}
	encoded, _ = wire.Marshal(result) // it was decoded from JSON
	text := textOf(kind, encoded)
	return &sdk.CallToolResult{Content: append([]sdk.Content{&sdk.TextContent{Text: text}}, images...), StructuredContent: encoded}
}

// failure reports an error as a tool result, not as a protocol error, so that the model sees it.
func failure(err error) *sdk.CallToolResult {
	problem, ok := errors.AsType[*wire.Error](err)
	if !ok {
		problem = wire.Unavailable.Errorf("%v", err)
	}
	return &sdk.CallToolResult{
		IsError: true, StructuredContent: wire.Answer{Error: problem},
		Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprintf("%s: %s", problem.Code, problem.Message)}},
	}
}

// as decodes JSON leniently: fields that do not fit the type stay zero.
func as[T any](encoded json.RawMessage) (value T) {
	_ = json.Unmarshal(encoded, &value)
	return value
}

// splitOutputs extracts the images from rich output, and reduces each output to one text form.
func splitOutputs(displays []wire.Display) (outputs []any, images []sdk.Content) {
	outputs = []any{}
	for _, display := range displays {
		var text string
		form := "text/plain"
		image := imageOf(display)
		switch {
		case image != nil && len(images) < maxImages:
			images = append(images, image)
			text = fmt.Sprintf("[image %d]", len(images))
		case image != nil:
			text = fmt.Sprintf("[an image is left out: an answer has at most %d]", maxImages)
		case display.Data["image/png"] != nil || display.Data["image/jpeg"] != nil:
			text = "[an image is left out: it is damaged, or above 3 MiB]"
		case display.Data["text/markdown"] != nil:
			form = "text/markdown"
			text = as[string](display.Data["text/markdown"])
		default:
			text = display.Text()
			if text == "" {
				text = fmt.Sprintf("[rich output: %.200s]", strings.Join(slices.Sorted(maps.Keys(display.Data)), ", "))
			}
		}
		outputs = append(outputs, object{"data": object{form: text}})
	}
	return outputs, images
}

// imageOf returns a display's image, if it is valid. A model provider rejects the whole conversation
// over an invalid one.
func imageOf(display wire.Display) *sdk.ImageContent {
	for _, form := range []string{"image/png", "image/jpeg"} {
		if encoded := display.Data[form]; len(encoded) <= maxImage {
			if data, err := base64.StdEncoding.DecodeString(as[string](encoded)); err == nil && http.DetectContentType(data) == form {
				return &sdk.ImageContent{MIMEType: form, Data: data}
			}
		}
	}
	return nil
}
