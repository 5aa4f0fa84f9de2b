package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`{"id": 1, "tool": "exec", "arguments": {}} {"cancel": "a"}`, `{"id": "\n", "x": 1}`, `{"id": 1, "tool": "\xff`, "[[[", " \n", `{"id":-0e1,"key":null}`} {
		f.Add([]byte(seed))
	}
	f.Add(bytes.Repeat([]byte(`{"a":[`), 20_000))
	f.Add(bytes.Repeat([]byte(`{"cancel":1}`), 5000))
	f.Fuzz(func(t *testing.T, frame []byte) {
		count := 0
		for req, problem := range Decode(frame) {
			if count++; problem == nil && (req.Tool == "") == (req.Cancel == "") {
				t.Fatalf("%q gave %+v", frame, req)
			}
			if answer := (Answer{Result: 0, Error: problem}).Encode(req.ID); !json.Valid(answer) || !utf8.Valid(answer) || bytes.ContainsRune(answer, '\n') {
				t.Fatalf("%q is answered with %q", frame, answer)
			}
		}
		if blank := len(bytes.Trim(frame, " \t\r\n")) == 0; blank != (count == 0) {
			t.Fatalf("%q gave %d requests", frame, count)
		}
	})
}

func TestEveryPairOfBytesEndsAPlainRunOrNot(t *testing.T) {
	special := func(r rune) bool { return r < ' ' || r > 0x7F || r == '"' || r == '\\' }
	for pair := range 1 << 16 {
		for _, at := range []int{0, 6, 7, 16} {
			text := bytes.Repeat([]byte("x"), 19)
			text[at], text[at+1] = byte(pair), byte(pair>>8)
			if got, want := plainPrefix(text), bytes.IndexFunc(append(text, 0), special); got != want {
				t.Fatalf("%q: got %d, want %d", text, got, want)
			}
		}
	}
}

func FuzzOutputEvents(f *testing.F) {
	f.Add([]byte("añ日本🙂\x00\"\\\xff\u2028\x7f\n"), uint16(9000), false)
	f.Add([]byte("\xff\xfe\x00"), uint16(50000), true)
	f.Fuzz(func(t *testing.T, unit []byte, times uint16, exact bool) {
		data := bytes.Repeat(unit[:min(len(unit), 40)], int(times))
		output, id := Output{Stream: "stdout", Next: int64(len(data)), Data: data, Base64: exact}, ID(`"`+strings.Repeat("i", maxID-2)+`"`)
		var joined []byte
		for next := int64(0); len(output.Data) > 0; {
			var message []byte
			var event struct {
				Offset, Next int64
				Data         string
			}
			var cut Output
			cut, output = output.Cut(false)
			message = cut.AppendMessage(nil, id, 1<<40, false)
			if err := json.Unmarshal(message, &event); err != nil || len(message) > 65535 || !utf8.Valid(message) || event.Offset != next || event.Next <= next {
				t.Fatalf("%v in %d bytes: %.200s", err, len(message), message[maxID:])
			}
			piece := []byte(event.Data)
			if next = event.Next; exact {
				piece, _ = base64.StdEncoding.DecodeString(event.Data)
			}
			joined = append(joined, piece...)
		}
		want := data
		if !exact {
			want = []byte(string([]rune(string(data))))
		}
		if encoded, _ := Marshal(string(data)); !bytes.Equal(joined, want) || TextSize(data) != len(encoded)-2 {
			t.Fatalf("%q does not come back whole, or its size is wrong", unit)
		}
	})
}
