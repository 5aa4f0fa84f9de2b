// Package picture scales an image to what models accept. Decoding can take a hundred times a file's
// size in memory, so the hub runs this package as a short-lived process in the sandbox, under the workspace's limits.
package picture

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // for image.Decode
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"syscall"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/bmp" // for image.Decode
	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // for image.Decode

	"sandhub/session/wire"
)

const (
	// Argument is the command-line argument that makes this program read a path on stdin, and print a wire.Picture.
	Argument = "scale-picture"
	// MaxSide is the most pixels on a side of a scaled picture.
	MaxSide = 1568
	// MaxBytes is the largest size of a scaled picture.
	MaxBytes = 1 << 20
	// maxPixels and maxFileBytes bound the original.
	maxPixels    = 200_000_000
	maxFileBytes = 128 << 20
)

func init() {
	if len(os.Args) != 2 || os.Args[1] != Argument {
		return
	}
	picture, err := scaleFile()
	if err != nil {
		picture = wire.Picture{Problem: err.Error()}
	}
	_ = json.NewEncoder(os.Stdout).Encode(picture) // the hub notices a missing answer
	syscall.Exit(0)                                // under the race detector, os.Exit would first sleep for a second
}

func scaleFile() (wire.Picture, error) {
	path, err := io.ReadAll(os.Stdin)
	if err != nil {
		return wire.Picture{}, err
	}
	file, err := os.Open(string(path))
	if err != nil {
		return wire.Picture{}, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		err = fmt.Errorf("it is above %d MiB", maxFileBytes>>20)
	}
	if err != nil {
		return wire.Picture{}, err
	}
	return Scale(content)
}

// Scale returns a PNG or a JPEG within MaxSide and MaxBytes. One that is within them already stays as it is.
func Scale(content []byte) (wire.Picture, error) {
	size, format, err := image.DecodeConfig(bytes.NewReader(content))
	if err != nil {
		return wire.Picture{}, fmt.Errorf("it is damaged: %w", err)
	}
	if size.Width*size.Height > maxPixels || size.Width*size.Height == 0 {
		return wire.Picture{}, fmt.Errorf("it has %d by %d pixels, and the limit is %d million", size.Width, size.Height, maxPixels/1_000_000)
	}
	original, err := imaging.Decode(bytes.NewReader(content), imaging.AutoOrientation(true)) // a model's provider would refuse a damaged one
	if err != nil {
		return wire.Picture{}, fmt.Errorf("it is damaged: %w", err)
	}
	isTurned := original.Bounds().Dx() != size.Width // by a camera's note, which a model may not read
	size.Width = original.Bounds().Dx()
	size.Height = original.Bounds().Dy()
	picture := wire.Picture{Width: size.Width, Height: size.Height, MediaType: "image/" + format, Data: content}
	longest := max(size.Width, size.Height)
	if (format == "png" || format == "jpeg") && !isTurned && longest <= MaxSide && len(content) <= MaxBytes {
		return picture, nil
	}
	for side := min(longest, MaxSide); side > 0; side = side * 3 / 4 {
		scaled := image.NewRGBA(image.Rect(0, 0, max(1, size.Width*side/longest), max(1, size.Height*side/longest)))
		draw.Draw(scaled, scaled.Bounds(), image.White, image.Point{}, draw.Src) // JPEG has no transparency
		draw.BiLinear.Scale(scaled, scaled.Bounds(), original, original.Bounds(), draw.Over, nil)
		picture.MediaType, picture.Data = encode(scaled, format != "jpeg")
		if len(picture.Data) <= MaxBytes {
			return picture, nil
		}
	}
	return wire.Picture{}, errors.New("it cannot be made small enough")
}

// encode cannot fail, since it writes to memory.
func encode(picture image.Image, preferLossless bool) (mediaType string, data []byte) {
	var out bytes.Buffer
	if preferLossless {
		_ = png.Encode(&out, picture)
		if out.Len() <= MaxBytes {
			return "image/png", out.Bytes()
		}
		out.Reset()
	}
	_ = jpeg.Encode(&out, picture, &jpeg.Options{Quality: 85})
	return "image/jpeg", out.Bytes()
}
