package post

import "testing"

// Later releases must find the posts of earlier ones, so these headers must never change.
func TestFormatHeader(t *testing.T) {
	tests := []struct {
		marker   Marker
		fields   []Field
		expected string
	}{
		{NewNoticeMarker("apply"), nil, "<!-- sluice:notice:apply -->\n\n"},
		{
			NewFindingMarker("plan"),
			[]Field{{"head", "abc"}, {"run", "7"}},
			"<!-- sluice:finding:plan -->\n<!-- head: abc -->\n<!-- run: 7 -->\n\n",
		},
	}
	for _, test := range tests {
		if actual := test.marker.FormatHeader(test.fields...); actual != test.expected {
			t.Errorf("FormatHeader(%v) = %q, expected %q", test.fields, actual, test.expected)
		}
	}
}

func TestMarkerMatches(t *testing.T) {
	for body, expected := range map[string]bool{
		"<!-- sluice:finding:plan -->\n\ntext": true,
		"<!-- sluice:finding:plan-prod -->\n":  false,
		"<!-- sluice:notice:plan -->\n":        false,
		"> <!-- sluice:finding:plan -->\n":     false,
		"":                                     false,
	} {
		if actual := NewFindingMarker("plan").Matches(body); actual != expected {
			t.Errorf("Matches(%q) = %t, expected %t", body, actual, expected)
		}
	}
}

func TestGetField(t *testing.T) {
	const marker = "<!-- sluice:finding:plan -->"
	tests := []struct{ name, body, expected string }{
		{"second field", marker + "\n<!-- head: abc -->\n<!-- run: 7 -->\n\ntext", "7"},
		{"CRLF line endings", marker + "\r\n<!-- run: 7 -->\r\n\r\ntext", "7"},
		{"no final newline", marker + "\n<!-- run: 7 -->", "7"},
		{"field with a longer name", marker + "\n<!-- runner: 7 -->\n", ""},
		{"field after the header", marker + "\n\n<!-- run: 7 -->\n", ""},
		{"no header", "text\n<!-- run: 7 -->\n", ""},
		{"empty body", "", ""},
	}
	for _, test := range tests {
		if actual := GetField(test.body, "run"); actual != test.expected {
			t.Errorf("%s: GetField = %q, expected %q", test.name, actual, test.expected)
		}
	}
}
