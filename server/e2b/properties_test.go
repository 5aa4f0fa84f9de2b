package e2b

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestPagesGiveEachItemOnceInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var all []listed[string]
		var want []string
		for i := range random.IntN(30) {
			position := positionOf(time.UnixMilli(random.Int64N(1<<random.IntN(40))), fmt.Sprint(i))
			all = append(all, listed[string]{position, position})
			want = append(want, position)
		}
		slices.Sort(want)
		query := url.Values{"limit": {fmt.Sprint(1 + random.IntN(7))}, "order": {"asc"}}
		if random.IntN(2) == 0 {
			query.Del("order")
			slices.Reverse(want)
		}
		var got []string
		for more := true; more; more = query.Get("nextToken") != "" {
			answer := httptest.NewRecorder()
			items, err := page(answer, query, slices.Clone(all))
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, items...)
			query.Set("nextToken", answer.Header().Get("X-Next-Token"))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func FuzzALineIsASCIIAndKeepsItsText(f *testing.F) {
	f.Add("é😀\n\u2028\"")
	f.Fuzz(func(t *testing.T, text string) {
		line := string(encodeLine(message{"text": text}))
		var decoded struct{ Text string }
		err := json.Unmarshal([]byte(line), &decoded)
		if err != nil || utf8.ValidString(text) && decoded.Text != text || len([]rune(line)) != len(line) || strings.Count(line, "\n") != 1 {
			t.Fatalf("%q became %q", text, line)
		}
	})
}

func FuzzAnyMetadataCanBeSelected(f *testing.F) {
	f.Add("a b&c", "%41+=")
	f.Fuzz(func(t *testing.T, name, value string) {
		chosen, err := parseSelection(url.Values{"metadata": {url.Values{url.PathEscape(name): {url.PathEscape(value)}}.Encode()}})
		if err != nil || !chosen.matches(record{Metadata: map[string]string{name: value}}) || chosen.matches(record{}) {
			t.Fatalf("%q and %q became %v: %v", name, value, chosen, err)
		}
	})
}
