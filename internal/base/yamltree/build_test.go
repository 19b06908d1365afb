package yamltree

import (
	"math/rand/v2"
	"testing"
)

// Text is encoded twice, as a section of `config` is within a cloud-config.
func TestEncodeKeepsAnyText(t *testing.T) {
	pieces := []string{" ", "\n", "\n", "\t", "\r", "a", "0", "#", ": ", "- ", "---", "|", "\"", "'", "\\", "{{", "~", "<<", "é", "\u0085", "\u2028", "\u2029", "\ufeff", "\x00", "🚢"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var text string
		for range random.IntN(7) {
			text += pieces[random.IntN(len(pieces))]
		}
		inner, err := Map(Field(text, &Node{Kind: List, Items: []*Node{Text(text)}}), Field("last", Text(text))).Encode()
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		outer, err := Map(Field("config", Text(string(inner)))).Encode()
		documents, problem := Parse("", outer)
		if problem == nil && err == nil {
			documents, problem = documents[0].Get("config").ParseText()
		}
		if problem != nil || err != nil {
			t.Fatalf("%q: %v, %v\n%s", text, err, problem, outer)
		}
		if list := documents[0].Get(text); list == nil || list.Items[0].Text != text || documents[0].Get("last").Text != text {
			t.Fatalf("%q was changed:\n%s", text, outer)
		}
	}
}
