package scrub

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"reflect"
	"strings"
	"unicode"
	"unicode/utf8"

	"kairos-kubeadm/internal/base/yamltree"
)

const (
	// A shorter value cannot be told from the rest of a log.
	shortestSecret = 4
	// A shorter one is hidden only where it is a word of its own.
	shortestInsideWords = 8
	// A shorter line of a key is no use to anyone.
	shortestKeyLine = 16
	// deepest bounds texts within texts, such as a Secret in a manifest in a cloud-config.
	deepest = 6
)

// Secrets is a set of values that must not be shown. The zero value is empty.
type Secrets struct{ values map[string]bool }

// Difference learns whatever value has and its redacted copy lacks, so that no list of secret fields is needed.
func Difference[T any](s *Secrets, value, redacted T) {
	s.difference(generic(value), generic(redacted))
}

// generic is value as decoded JSON, or nil.
func generic[T any](value T) (decoded any) {
	data, _ := json.Marshal(value)
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.UseNumber()
	_ = decoder.Decode(&decoded)
	return decoded
}

func (s *Secrets) difference(value, redacted any) {
	if reflect.DeepEqual(value, redacted) {
		return
	}
	fields, isMap := value.(map[string]any)
	shownFields, shownAsMap := redacted.(map[string]any)
	items, isList := value.([]any)
	shownItems, _ := redacted.([]any)
	switch text, isText := value.(string); {
	case isText:
		s.Add(text)
	case isMap && shownAsMap:
		for key, field := range fields {
			s.difference(field, shownFields[key])
		}
	case isList && len(items) == len(shownItems):
		for i, item := range items {
			s.difference(item, shownItems[i])
		}
	case isList:
		for _, item := range items {
			s.difference(item, nil)
		}
	case isMap:
		// Hidden as a whole, as a manifest may be. Most of its words are not secret.
		data, _ := json.Marshal(fields)
		s.Search(string(data))
	}
}

// Add learns a secret, the forms that programs print it in, and the secrets inside it.
func (s *Secrets) Add(secret string) { s.add(secret, deepest) }

func (s *Secrets) add(secret string, depth int) {
	secret = strings.TrimSpace(secret)
	if len(secret) < shortestSecret || depth == 0 || s.values[secret] || isCommon(secret) {
		return
	}
	if s.values == nil {
		s.values = map[string]bool{}
	}
	quoted, _ := json.Marshal(secret)
	encoded := base64.StdEncoding.EncodeToString([]byte(secret))
	for _, form := range []string{secret, string(quoted[1 : len(quoted)-1]), encoded, url.QueryEscape(secret), url.PathEscape(secret)} {
		s.values[form] = true
	}
	if decoded, err := base64.StdEncoding.DecodeString(secret); err == nil && isText(string(decoded)) {
		s.add(string(decoded), depth-1)
	}
	if at := strings.LastIndex(secret, "@"); at > 0 && !strings.Contains(secret, "\n") {
		// A URL's credentials, with or without its scheme.
		credentials := secret[:at]
		if _, rest, found := strings.Cut(credentials, "://"); found {
			credentials = rest
		}
		if _, password, found := strings.Cut(credentials, ":"); found {
			plain, _ := url.PathUnescape(password)
			s.add(password, depth-1)
			s.add(plain, depth-1)
		}
	}
	s.search(secret, depth-1)
}

func isCommon(value string) bool {
	switch strings.ToLower(value) {
	case "true", "false", "null", "none", strings.ToLower(hidden):
		return true
	}
	return false
}

func isText(data string) bool {
	return utf8.ValidString(data) && !strings.ContainsFunc(data, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) && !unicode.IsSpace(r) })
}

// Search learns what seems secret in a text that need not parse, such as a cloud-config with a mistake.
func (s *Secrets) Search(text string) { s.search(text, deepest) }

func (s *Secrets) search(text string, depth int) {
	if depth == 0 {
		return
	}
	for _, key := range privateKey().FindAllString(text, -1) {
		for line := range strings.FieldsSeq(strings.ReplaceAll(key, `\n`, "\n")) {
			if len(line) >= shortestKeyLine && !strings.Contains(line, "-----") {
				s.add(line, 1)
			}
		}
	}
	for line := range strings.Lines(text) {
		for _, match := range namedValue().FindAllStringSubmatch(line, -1) {
			s.add(strings.Trim(match[2], `\"'`), depth-1)
		}
		for _, match := range urlCredentials().FindAllString(line, -1) {
			s.add(match, depth-1)
		}
	}
	documents, _ := yamltree.Parse("", []byte(text))
	for _, document := range documents {
		if document.Kind != yamltree.Scalar {
			s.walk("", document, false, depth-1)
		}
	}
}

// walk learns from a document's value under key. secret says that all of it is.
func (s *Secrets) walk(key string, n *yamltree.Node, secret bool, depth int) {
	if n.Kind == yamltree.Scalar && secret {
		s.add(n.Text, depth)
	} else if strings.Contains(n.Text, "\n") || strings.HasPrefix(n.Text, "{") {
		s.search(n.Text, depth)
	}
	for i, item := range n.Items {
		afterFlag := i > 0 && strings.HasPrefix(n.Items[i-1].Text, "-") && namesSecret(n.Items[i-1].Text) && !strings.Contains(n.Items[i-1].Text, "=")
		s.walk(key, item, secret || afterFlag, depth)
	}
	text := func(key string) string {
		if field := n.Get(key); field != nil {
			return field.Text
		}
		return ""
	}
	for _, pair := range append(n.Pairs[:len(n.Pairs):len(n.Pairs)], n.Repeats...) {
		inEnv := key == "env" || key == "extraEnvs"
		s.walk(pair.Key, pair.Value, secret ||
			pair.Value.Kind == yamltree.Scalar && namesSecret(pair.Key) ||
			text("kind") == "Secret" && (pair.Key == "data" || pair.Key == "stringData") ||
			pair.Key == "value" && namesSecret(text("name")) ||
			inEnv && pair.Key != "name" && looksMadeUp(pair.Value.Text), depth)
	}
}

// looksMadeUp tells a password under an innocent name from a setting such as "kubernetes" or "10.0.0.0/8".
func looksMadeUp(value string) bool {
	return len(value) >= shortestInsideWords && strings.ContainsFunc(value, unicode.IsLetter) && strings.ContainsFunc(value, unicode.IsDigit)
}
