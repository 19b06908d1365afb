package fakeapi

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kairos-kubeadm/domain"
)

// TokenReviews takes a POST that stores nothing.
const TokenReviews = "/apis/authentication.k8s.io/v1/tokenreviews"

// tokenPrefix lets a test look for tokens where none may be.
const tokenPrefix = "hush-"

// claims are what a token says.
type claims struct {
	Key int
	// Objects are the UIDs, by path, of those that it dies with.
	Objects map[string]string
	Expires time.Time
}

func (c claims) token() string {
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(must(json.Marshal(c)))
}

// ReplaceSigningKey ends every token that has been issued. Their Secrets stay as they are.
func (s *Server) ReplaceSigningKey() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.signingKey++
}

// Accepts reports whether a service account's token authenticates.
func (s *Server) Accepts(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.accepts(token)
}

func (s *Server) accepts(token string) bool {
	var said claims
	raw, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, tokenPrefix))
	if json.Unmarshal(raw, &said) != nil || said.Key != s.signingKey {
		return false
	}
	for at, uid := range said.Objects {
		if stored := s.find(at); stored == nil || stored.Metadata.UID != uid {
			return false
		}
	}
	return said.Expires.IsZero() || time.Now().Before(said.Expires)
}

func (s *Server) reviewToken(sent domain.Document) (int, []byte) {
	sent.Set(s.accepts(sent.Text("spec", "token")), "status", "authenticated")
	return http.StatusCreated, must(json.Marshal(sent))
}

// beside is the path of another object in the namespace of the one at a path.
func beside(at, resource, name string) string { return path.Join(at, "../..", resource, name) }

// fillTokenSecret does at once what the controller manager would.
func (s *Server) fillTokenSecret(at string, secret domain.Document) {
	if secret.Text("type") != string(corev1.SecretTypeServiceAccountToken) {
		return
	}
	account := beside(at, "serviceaccounts", secret.Text("metadata", "annotations", corev1.ServiceAccountNameKey))
	said := claims{Key: s.signingKey, Objects: map[string]string{
		at: secret.Text("metadata", "uid"), account: secret.Text("metadata", "annotations", corev1.ServiceAccountUIDKey),
	}}
	secret.Set(said.token(), "stringData", corev1.ServiceAccountTokenKey)
}

func (s *Server) requestToken(at string, sent domain.Document) (int, []byte) {
	account := s.find(at)
	if account == nil {
		return http.StatusNotFound, nil
	}
	var request authenticationv1.TokenRequest
	must(0, json.Unmarshal(must(json.Marshal(sent)), &request))
	lifetime := time.Hour
	if seconds := request.Spec.ExpirationSeconds; seconds != nil {
		lifetime = time.Duration(*seconds) * time.Second
	}
	if lifetime < 10*time.Minute {
		return http.StatusUnprocessableEntity, fmt.Appendf(nil, `{"message":"%s is less than 10 minutes"}`, lifetime)
	} else if s.LongestToken > 0 {
		lifetime = min(lifetime, s.LongestToken)
	}
	said := claims{Key: s.signingKey, Objects: map[string]string{at: account.Metadata.UID}, Expires: time.Now().Add(lifetime)}
	if bound := request.Spec.BoundObjectRef; bound != nil {
		said.Objects[beside(at, strings.ToLower(bound.Kind)+"s", bound.Name)] = string(bound.UID)
	}
	request.Spec.ExpirationSeconds = new(int64(lifetime.Seconds()))
	request.Status = authenticationv1.TokenRequestStatus{Token: said.token(), ExpirationTimestamp: metav1.NewTime(said.Expires)}
	return http.StatusCreated, must(json.Marshal(request))
}
