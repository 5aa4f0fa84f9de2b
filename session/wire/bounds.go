package wire

const (
	// MaxDepth is how deep the arrays and objects of any JSON can nest.
	MaxDepth = 1000
	// MaxValues is how many values a message can hold. A decoded value takes up to 100 times its size in JSON.
	MaxValues = 250_000
)

// CheckJSON refuses JSON that exceeds MaxDepth or MaxValues. It makes one pass and does not allocate,
// so it can run before any decoder. It does not check the syntax.
func CheckJSON(data []byte) *Error {
	if len(data) <= MaxDepth {
		return nil
	}
	depth, values := MeasureJSON(data)
	if depth > MaxDepth {
		return Limit.Errorf("the JSON nests %d deep, above the limit of %d; send such data as a string or in a file", depth, MaxDepth)
	}
	if values > MaxValues {
		return Limit.Errorf("the JSON holds %d values, above the limit of %d; split the call, or send the data as a string or in a file", values, MaxValues)
	}
	return nil
}

// MeasureJSON returns how deep JSON nests, and how many values its arrays and objects hold.
// An empty array or object counts as one value.
func MeasureJSON(data []byte) (deepest, values int) {
	depth := 0
	inString := false
	for i := 0; i < len(data); i++ {
		switch b := data[i]; {
		case b == '"':
			inString = !inString
		case inString && b == '\\':
			i++
		case inString:
		case b == '[' || b == '{':
			depth++
			values++
			deepest = max(deepest, depth)
		case b == ']' || b == '}':
			depth--
		case b == ',':
			values++
		}
	}
	return deepest, values
}
