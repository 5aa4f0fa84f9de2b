package wire

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"
)

// Paths returns the paths that a tool's arguments name: the values of all fields with the tag holds:"path".
func Paths(arguments any) (paths []string) {
	visitTagged(reflect.ValueOf(arguments), "path", func(field reflect.Value) {
		switch value := field.Interface().(type) {
		case string:
			paths = append(paths, value)
		case []string:
			paths = append(paths, value...)
		}
	})
	return paths
}

// HoldsSecret reports whether any field with the tag holds:"secret" is set, at any depth of a value.
func HoldsSecret(value any) (found bool) {
	visitTagged(reflect.ValueOf(value), "secret", func(reflect.Value) { found = true })
	return found
}

// SecretFields returns the JSON names of a struct's own fields that have the tag holds:"secret".
func SecretFields(of reflect.Type) (names []string) {
	if of.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(of) {
		if field.Tag.Get("holds") == "secret" {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

// taggedTypes remembers which struct types can hold a tagged field, since every call's answer is searched.
var taggedTypes sync.Map

func mayHoldTags(of reflect.Type) bool {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return mayHoldTags(of.Elem())
	case reflect.Struct:
	default:
		return of.Kind() == reflect.Interface
	}
	if known, found := taggedTypes.Load(of); found {
		return known.(bool)
	}
	may := false
	for field := range of.Fields() {
		may = may || field.Tag.Get("holds") != "" || field.IsExported() && mayHoldTags(field.Type)
	}
	taggedTypes.Store(of, may)
	return may
}

// visitTagged calls visit for each non-zero field whose holds tag equals tag.
func visitTagged(value reflect.Value, tag string, visit func(field reflect.Value)) {
	if !value.IsValid() || !mayHoldTags(value.Type()) {
		return
	}
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface:
		visitTagged(value.Elem(), tag, visit)
	case reflect.Slice:
		for i := range value.Len() {
			visitTagged(value.Index(i), tag, visit)
		}
	case reflect.Map:
		for _, item := range value.Seq2() {
			visitTagged(item, tag, visit)
		}
	case reflect.Struct:
		for field, item := range value.Fields() {
			if field.Tag.Get("holds") == tag && !item.IsZero() {
				visit(item)
			} else if field.IsExported() {
				visitTagged(item, tag, visit)
			}
		}
	}
}

// Encoded is a result that has been turned into JSON, and remembers whether it holds a secret.
type Encoded struct {
	json.RawMessage
	Secret bool `holds:"secret"`
}

// EncodeResult turns a result into JSON. Code that wraps or stores a result must use it, because plain
// JSON does not record that a field is secret.
func EncodeResult(result any) (Encoded, error) {
	encoded, err := Marshal(result)
	return Encoded{RawMessage: encoded, Secret: HoldsSecret(result)}, err
}

// ResultOf returns the result of an answer in its type, also if it has come from another hub as JSON.
func ResultOf[R any](answer Answer) (result R, err error) {
	if answer.Error != nil {
		return result, answer.Error
	}
	if encoded, isEncoded := answer.Result.(Encoded); isEncoded {
		err = json.Unmarshal(encoded.RawMessage, &result)
		return result, err
	}
	return answer.Result.(R), nil
}
