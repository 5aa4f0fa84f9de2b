package model

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg" // for image.DecodeConfig
	_ "image/png"  // for image.DecodeConfig
	"maps"
	"slices"
	"strings"

	"sandhub/session/wire"
)

// answer returns a result both as text and as structured data, because clients show only one or the other.
func answer(kind string, args arguments, encoded json.RawMessage) wire.ModelAnswer {
	var p page
	if kind == "read" {
		return answerRead(args, as[wire.Files](encoded))
	}
	if fitted, ok := fitWhole(kind, encoded, answerBudget); ok {
		return p.result(p.format(kind, fitted), fitted, nil)
	}
	result, err := decodeObject(withoutHugeValues(kind, encoded))
	if err != nil {
		return Failure(fmt.Errorf("the call ran, but its result cannot be read: %w", err))
	}
	var images []wire.ModelImage
	if kind == "kernel_run" && result["running"] == nil {
		result["outputs"], images = splitOutputs(as[wire.Cell](encoded).Outputs)
	} else if cell, ok := result["cell"].(object); ok && kind == "process_wait" {
		cell["outputs"], images = splitOutputs(as[wire.Waited](encoded).Cell.Outputs)
	}
	if !args.exact {
		fitResult(kind, result)
	}
	encoded, _ = wire.Marshal(result) // it was decoded from JSON
	return p.result(p.format(kind, encoded), encoded, images)
}

func answerRead(args arguments, files wire.Files) wire.ModelAnswer {
	if !args.exact {
		fitFiles(files.Files)
	}
	read := as[wire.Read](args.encode())
	first := max(read.Offset, 1)
	if read.Encoding == "base64" {
		first = 0
	}
	var p page
	p.files(files, first)
	var images []wire.ModelImage
	for _, file := range files.Files {
		if file.Found != nil && file.Picture != nil && file.Picture.Data != nil {
			images = append(images, wire.ModelImage{MediaType: file.Picture.MediaType, Data: file.Picture.Data})
		}
	}
	encoded, _ := wire.Marshal(files) // it was decoded from JSON
	return p.result(p.text(""), encoded, images)
}

// result adds the page's advice to the structured form.
func (p *page) result(text string, structured json.RawMessage, images []wire.ModelImage) wire.ModelAnswer {
	result := wire.ModelAnswer{Text: text, Images: images}
	if images != nil {
		return result
	}
	if p.notes != nil {
		fields := as[map[string]json.RawMessage](structured)
		fields["notes"], _ = wire.Marshal(p.notes)
		structured, _ = wire.Marshal(fields) // it was decoded from JSON
	}
	result.Structured = structured
	return result
}

// Failure reports an error as an answer, so that the model sees it.
func Failure(err error) wire.ModelAnswer {
	problem, ok := errors.AsType[*wire.Error](err)
	if !ok {
		problem = wire.Unavailable.Errorf("%v", err)
	}
	structured, _ := wire.Marshal(wire.Answer{Error: problem}) // it was made for a message
	return wire.ModelAnswer{IsError: true, Text: fmt.Sprintf("%s: %s", problem.Code, problem.Message), Structured: structured}
}

// as decodes JSON leniently: fields that do not fit the type stay zero.
func as[T any](encoded json.RawMessage) (value T) {
	_ = json.Unmarshal(encoded, &value)
	return value
}

// splitOutputs extracts the images from rich output, and reduces each output to one text form.
func splitOutputs(displays []wire.Display) (outputs []any, images []wire.ModelImage) {
	outputs = []any{}
	for _, display := range displays {
		var text string
		form := "text/plain"
		picture := imageOf(display)
		switch {
		case picture != nil && len(images) < maxImages:
			images = append(images, *picture)
			text = fmt.Sprintf("[image %d]", len(images))
		case picture != nil:
			text = fmt.Sprintf("[an image is left out: an answer has at most %d]", maxImages)
		case display.Data["image/png"] != nil || display.Data["image/jpeg"] != nil:
			text = "[an image is left out: it is damaged, or above 3 MiB or 8000 pixels; save it to a file, and read that]"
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
func imageOf(display wire.Display) *wire.ModelImage {
	for _, form := range []string{"image/png", "image/jpeg"} {
		if encoded := display.Data[form]; len(encoded) <= maxImage {
			if data, err := base64.StdEncoding.DecodeString(as[string](encoded)); err == nil && isAcceptable(data, form) {
				return &wire.ModelImage{MediaType: form, Data: data}
			}
		}
	}
	return nil
}

// isAcceptable reads only the image's header.
func isAcceptable(data []byte, form string) bool {
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	return err == nil && "image/"+format == form && max(size.Width, size.Height) <= maxImageSide
}
