package egress

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
)

// minMaskedInData is the length from which a value is taken not to occur in data by chance.
// A shorter one, such as the password "postgres", is masked only in errors.
const minMaskedInData = 16

// askForPlainBody keeps an answer readable. The transport asks for gzip, and undoes it, if the header is absent.
func askForPlainBody(header http.Header) {
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") {
		header.Del("Accept-Encoding")
		return
	}
	header.Set("Accept-Encoding", "identity")
}

// maskBody is needed because many servers quote a header that they refuse, such as a version that they do not know.
func (s *substitution) maskBody(response *http.Response) {
	if response.StatusCode == http.StatusSwitchingProtocols {
		return
	}
	masked := &maskedBody{ReadCloser: response.Body}
	for i := 0; i < len(s.undo); i += 2 {
		if value := s.undo[i]; len(value) >= minMaskedInData || response.StatusCode >= http.StatusBadRequest {
			masked.values = append(masked.values, []byte(value))
		}
	}
	response.Body = masked
}

// maskedBody puts a star in place of each byte of a value, so the length stays right. It holds back
// only an end that could be the beginning of a value, so a stream stays live.
type maskedBody struct {
	io.ReadCloser
	values [][]byte
	// held is the end that is held back, as it came.
	held []byte
	// masked is all that has not been read yet. It ends with the masked form of held.
	masked bytes.Buffer
	err    error
}

func (b *maskedBody) Read(p []byte) (int, error) {
	for b.masked.Len() == len(b.held) && len(p) > 0 {
		if b.err != nil {
			return 0, b.err
		}
		var n int
		n, b.err = b.ReadCloser.Read(p)
		b.add(p[:n])
	}
	ready := b.masked.Len() - len(b.held)
	return b.masked.Read(p[:min(len(p), ready)])
}

func (b *maskedBody) add(chunk []byte) {
	b.held = append(b.held, chunk...)
	b.masked.Write(chunk)
	undecided := len(b.held)
	for _, value := range b.values {
		maskAll(b.masked.Bytes(), b.held, value)
		undecided = min(undecided, startOfPart(b.held, value))
	}
	if errors.Is(b.err, io.EOF) {
		undecided = len(b.held)
	}
	b.held = append(b.held[:0], b.held[undecided:]...)
}

// maskAll puts stars into masked wherever original has the value.
func maskAll(masked, original, value []byte) {
	for start := 0; start < len(original); start++ {
		distance := bytes.Index(original[start:], value)
		if distance < 0 {
			return
		}
		start += distance
		copy(masked[start:], bytes.Repeat([]byte("*"), len(value)))
	}
}

// startOfPart returns where text ends with the beginning of the value, or else the length of text.
func startOfPart(text, value []byte) int {
	for start := max(0, len(text)-len(value)+1); start < len(text); start++ {
		if bytes.HasPrefix(value, text[start:]) {
			return start
		}
	}
	return len(text)
}
