package ledger

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"
)

// FuzzLines checks that every file that parses can be indexed and queried, and that appending preserves its records.
func FuzzLines(f *testing.F) {
	f.Add([]byte(`{"version":1,"kind":"pending","id":"a","seq":2,"op":"apply","expires":"2099-01-01T00:00:00Z",` +
		`"roots":[{"name":"x","state":"s","digest":"d"}]}` + "\r\n\n" +
		`{"version":1,"kind":"revocation","request":"a","spends":["e"]}`))
	f.Add([]byte("\ufeff" + `{"version":1,"kind":"finished","root":"\u00e9","state":"s","result":"applied",` +
		`"changes":{"outputs":1}}` + "\n"))
	f.Add([]byte(`{"version":1,"kind":"refused","reason":"withdrawn","state":"s","expires":"2099-01-01T00:00:00Z"}`))
	f.Add([]byte(`{"version":2,"kind":"unlocked","operation":"unlock","subject":"state-lock","state":"s"}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		original, err := parsePartFile("file", content)
		if err != nil {
			return
		}
		for _, request := range mergeFiles(map[string]partFile{"file": original}).ListOpenRequests(time.Time{}) {
			if request.Kind != Pending {
				t.Fatalf("a %s record is an open request", request.Kind)
			}
		}
		extended, err := original.appendRecord(&Record{Version: Version, Kind: Started, ID: "new"})
		if err != nil {
			t.Fatal(err)
		}
		reparsed, err := parsePartFile("file", extended.content)
		expected, _ := json.Marshal(extended.records)
		actual, _ := json.Marshal(reparsed.records)
		if err != nil || !bytes.Equal(actual, expected) {
			t.Fatalf("parsed %s, %v; expected %s", actual, err, expected)
		}
	})
}
