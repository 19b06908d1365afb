// Package s3 lists, puts, gets and deletes the objects in one folder of a bucket.
// No error holds a credential, and no call waits long for a silent server.
package s3

import (
	"context"
	"crypto/md5" //nolint:gosec // Buckets with object lock demand Content-MD5.
	"crypto/sha256"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/smithy-go/aws-http-auth/credentials"
	"github.com/aws/smithy-go/aws-http-auth/sigv4"
	v4 "github.com/aws/smithy-go/aws-http-auth/v4"

	"kairos-kubeadm/domain"
	"kairos-kubeadm/internal/base/throttle"
	"kairos-kubeadm/internal/driver/web"
	"kairos-kubeadm/internal/machine"
)

const (
	// consentTimeout is how long an upload waits for a server that may never answer "100 Continue".
	consentTimeout = 10 * time.Second
	busyPatience   = 30 * time.Second
	largestAnswer  = 16 << 20
)

// ErrNotFound is in the error for an object that is not there.
var ErrNotFound = errors.New("404 NoSuchKey")

// Folder is the objects directly under a prefix. Names are without the prefix.
type Folder struct {
	section   string
	settings  domain.S3
	bucket    *url.URL
	http      *http.Client
	silence   time.Duration
	partSize  int64
	partPause time.Duration
}

// New does not connect. section is where the settings are written, such as backup.s3. env may name a proxy.
func New(network machine.Network, section string, settings domain.S3, env map[string]string) (*Folder, error) {
	bucket, err := url.Parse(settings.Endpoint)
	if err != nil {
		return nil, errors.New(section + ".endpoint is not a URL")
	}
	if bucket.Path = "/" + settings.Bucket; settings.VirtualHosted {
		bucket.Host, bucket.Path = settings.Bucket+"."+bucket.Host, "/"
	}
	f := &Folder{section: section, settings: settings, bucket: bucket, silence: web.LongestSilence, partSize: usualPart, partPause: 2 * time.Second}
	transport := web.Transport(settings.CA, env, func() time.Duration { return f.silence })
	transport.ExpectContinueTimeout = consentTimeout
	f.http = &http.Client{
		// A signature is for one host.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport:     network.HTTP(transport),
	}
	return f, nil
}

// Object is one entry of a listing.
type Object struct {
	Name string `xml:"Key"`
	Size int64
	// LastModified is by the server's clock.
	LastModified time.Time
}

// List returns every object in the folder.
func (f *Folder) List(ctx context.Context) ([]Object, error) {
	var objects []Object
	query := url.Values{"list-type": {"2"}, "prefix": {f.settings.Prefix}, "delimiter": {"/"}}
	for {
		target := *f.bucket
		target.RawQuery = query.Encode()
		body, err := f.do(ctx, http.MethodGet, &target, nil)
		if err != nil {
			return nil, err
		}
		var page struct {
			XMLName               xml.Name `xml:"ListBucketResult"`
			Contents              []Object
			IsTruncated           bool
			NextContinuationToken string
		}
		if err := errors.Join(xml.NewDecoder(io.LimitReader(body, largestAnswer)).Decode(&page), body.Close()); err != nil {
			return nil, fmt.Errorf("%s does not answer with a list of objects (%w); check %s.endpoint", f.bucket.Host, err, f.section)
		}
		for _, object := range page.Contents {
			object.Name = strings.TrimPrefix(object.Name, f.settings.Prefix)
			objects = append(objects, object)
		}
		if !page.IsTruncated {
			return objects, nil
		}
		if page.NextContinuationToken == query.Get("continuation-token") {
			return nil, fmt.Errorf("%s does not give the rest of its list of objects", f.bucket.Host)
		}
		query.Set("continuation-token", page.NextContinuationToken)
	}
}

// Put stores an object. The server checks it against its signed hash.
func (f *Folder) Put(ctx context.Context, name string, content *io.SectionReader) error {
	body, err := f.do(ctx, http.MethodPut, f.object(name), content)
	if err != nil {
		return err
	}
	return body.Close()
}

// Get opens an object.
func (f *Folder) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return f.do(ctx, http.MethodGet, f.object(name), nil)
}

// GetFrom opens an object at an offset.
func (f *Folder) GetFrom(ctx context.Context, name string, offset int64) (web.Tail, error) {
	response, err := f.exchange(ctx, http.MethodGet, f.object(name), web.From(offset), nil) //nolint:bodyclose // The tail has it.
	if err != nil {
		return web.Tail{}, err
	}
	return web.TailOf(response)
}

// Delete removes an object.
func (f *Folder) Delete(ctx context.Context, name string) error {
	body, err := f.do(ctx, http.MethodDelete, f.object(name), nil)
	if err != nil {
		return err
	}
	return body.Close()
}

func (f *Folder) object(name string) *url.URL { return f.bucket.JoinPath(f.settings.Prefix + name) }

// payload is what a request carries. One with no content has only the SHA-256.
type payload struct {
	header      http.Header
	content     *io.SectionReader
	sha256, md5 []byte
	// unasked sends the content without waiting to hear that it is wanted.
	unasked bool
}

func payloadOf(content *io.SectionReader) (payload, error) {
	hash, legacy := sha256.New(), md5.New() //nolint:gosec // See the import.
	if content == nil {
		return payload{sha256: hash.Sum(nil)}, nil
	}
	_, err := io.Copy(io.MultiWriter(hash, legacy), io.NewSectionReader(content, 0, content.Size()))
	return payload{content: content, sha256: hash.Sum(nil), md5: legacy.Sum(nil)}, err
}

func (f *Folder) do(ctx context.Context, method string, target *url.URL, content *io.SectionReader) (io.ReadCloser, error) {
	response, err := f.exchange(ctx, method, target, nil, content)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

func (f *Folder) exchange(ctx context.Context, method string, target *url.URL, header http.Header, content *io.SectionReader) (*http.Response, error) {
	p, err := payloadOf(content)
	if err != nil {
		return nil, err
	}
	p.header = header
	return throttle.Repeat(ctx, busyPatience, func() (*http.Response, error) {
		response, err := f.send(ctx, method, target, p)
		if err == nil && response.StatusCode == http.StatusExpectationFailed {
			// Some proxies cannot pass the question on.
			_ = response.Body.Close()
			p.unasked = true
			response, err = f.send(ctx, method, target, p)
		}
		if err != nil {
			return nil, err
		}
		if response.StatusCode >= http.StatusMultipleChoices {
			defer func() { _ = response.Body.Close() }()
			return nil, f.refusal(response)
		}
		return response, nil
	})
}

func (f *Folder) send(ctx context.Context, method string, target *url.URL, p payload) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, target.String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, p.header)
	if p.content != nil {
		request.Header.Set("Content-MD5", base64.StdEncoding.EncodeToString(p.md5))
		request.Body, request.ContentLength = io.NopCloser(io.NewSectionReader(p.content, 0, p.content.Size())), p.content.Size()
		if !p.unasked {
			// So that a refusal costs no upload. Without Close, Go would send the content anyway to keep the connection.
			request.Header.Set("Expect", "100-continue")
			request.Close = true
		}
	}
	signer := sigv4.New(func(o *v4.SignerOptions) {
		o.DisableDoublePathEscape, o.AddPayloadHashHeader, o.HeaderRules = true, true, signedHeaders{}
	})
	if err := signer.SignRequest(&sigv4.SignRequestInput{
		Request: request, PayloadHash: p.sha256, Service: "s3", Region: f.settings.Region,
		Credentials: credentials.Credentials{AccessKeyID: string(f.settings.AccessKeyID), SecretAccessKey: string(f.settings.SecretAccessKey)},
	}); err != nil {
		return nil, err
	}
	response, err := web.Do(f.http, request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s (%w); check %s.endpoint and the network", f.bucket.Host, err, f.section)
	}
	return response, nil
}

// signedHeaders adds Content-MD5 to the signer's choice, since a server may refuse it unsigned.
type signedHeaders struct{}

func (signedHeaders) IsSigned(name string) bool {
	return name == "host" || name == "content-md5" || strings.HasPrefix(name, "x-amz-")
}

// refusal passes on only the error's code, because a server's message may quote the request with its access key.
func (f *Folder) refusal(response *http.Response) error {
	var answer struct{ Code string }
	_ = xml.NewDecoder(io.LimitReader(response.Body, largestAnswer)).Decode(&answer)
	var fix string
	// Amazon's servers and MinIO say it with a 503.
	busy := response.StatusCode == http.StatusTooManyRequests || strings.HasPrefix(answer.Code, "SlowDown")
	switch {
	case answer.Code == "NoSuchKey":
		return fmt.Errorf("%s answers %w", f.bucket.Host, ErrNotFound)
	case answer.Code == "NoSuchBucket":
		fix = "create the bucket, or correct " + f.section + ".bucket"
	case answer.Code == "RequestTimeTooSkewed":
		fix = "set this machine's clock"
	case busy:
		fix = "it is busy, so try again later"
	case response.StatusCode >= http.StatusInternalServerError:
		fix = "see the server's log"
	default:
		fix = "check the keys, their rights, the region and the endpoint in " + f.section
	}
	err := fmt.Errorf("%s answers %s; %s", f.bucket.Host, strings.TrimSpace(fmt.Sprintf("%d %.60s", response.StatusCode, answer.Code)), fix)
	if busy {
		return throttle.Busy(err, response.Header)
	}
	return err
}
