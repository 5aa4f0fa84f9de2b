package picture

import (
	"bytes"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestEveryPictureEndsWithinTheBounds(t *testing.T) {
	noise := image.NewRGBA(image.Rect(0, 0, 900, 900))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	var heavy, thin, other, flat bytes.Buffer
	_ = png.Encode(&heavy, noise)
	_ = png.Encode(&thin, image.NewGray(image.Rect(0, 0, 1, 9000)))
	_ = gif.Encode(&other, image.NewGray(image.Rect(0, 0, 20, 10)), nil)
	_ = jpeg.Encode(&flat, image.NewGray(image.Rect(0, 0, 20, 10)), nil)
	const quarterTurn = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	photo := bytes.NewBufferString(flat.String()[:2] + quarterTurn + flat.String()[2:])
	for original, want := range map[*bytes.Buffer]image.Point{photo: {10, 20}, &heavy: {900, 900}, &thin: {1, MaxSide}, &other: {20, 10}} {
		picture, err := Scale(original.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		size, format, err := image.DecodeConfig(bytes.NewReader(picture.Data))
		if image.Pt(size.Width, size.Height) != want || picture.MediaType != "image/"+format || format == "gif" || len(picture.Data) > MaxBytes {
			t.Errorf("got a %s of %d by %d in %d bytes (%v), want %v", format, size.Width, size.Height, len(picture.Data), err, want)
		}
	}
}

func TestAHugePictureIsRefusedByItsHeader(t *testing.T) {
	if _, err := Scale([]byte("GIF89a\xff\xff\xff\xff\x00\x00\x00")); err == nil || !strings.Contains(err.Error(), "65535 by 65535") {
		t.Error(err)
	}
}
