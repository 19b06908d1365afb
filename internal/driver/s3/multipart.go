package s3

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"kairos-kubeadm/internal/base/delay"
)

const (
	// usualPart is what a link that drops costs at most.
	usualPart = 32 << 20
	mostParts = 10000
	partTries = 4
)

type part struct {
	PartNumber int
	ETag       string
}

// PutLarge is Put for content of any size, where one request takes 5 GB at most. The object appears only when it is whole.
// progress hears how many bytes are there.
func (f *Folder) PutLarge(ctx context.Context, name string, content *io.SectionReader, progress func(sent int64)) (err error) {
	size := max(f.partSize, content.Size()/mostParts+1)
	if content.Size() <= size {
		return f.Put(ctx, name, content)
	}
	at := func(query url.Values) *url.URL {
		target := f.object(name)
		target.RawQuery = query.Encode()
		return target
	}
	id, err := f.post(ctx, at(url.Values{"uploads": {""}}), nil, "InitiateMultipartUpload")
	if err != nil {
		return err
	}
	upload := at(url.Values{"uploadId": {id}})
	defer func() {
		if err != nil {
			f.abandon(ctx, upload)
		}
	}()
	type CompleteMultipartUpload struct{ Part []part }
	var list CompleteMultipartUpload
	for offset := int64(0); offset < content.Size(); offset += size {
		next, piece := part{PartNumber: len(list.Part) + 1}, io.NewSectionReader(content, offset, min(size, content.Size()-offset))
		if next.ETag, err = f.putPart(ctx, at(url.Values{"uploadId": {id}, "partNumber": {strconv.Itoa(next.PartNumber)}}), piece); err != nil {
			return err
		}
		list.Part = append(list.Part, next)
		progress(offset + piece.Size())
	}
	body, err := xml.Marshal(list)
	if err == nil {
		_, err = f.post(ctx, upload, io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body))), "CompleteMultipartUpload")
	}
	return err
}

func (f *Folder) putPart(ctx context.Context, target *url.URL, piece *io.SectionReader) (etag string, err error) {
	for try := 1; ; try++ {
		response, err := f.exchange(ctx, http.MethodPut, target, nil, piece)
		if err == nil {
			return response.Header.Get("ETag"), response.Body.Close()
		}
		if try == partTries || !delay.For(ctx, time.Duration(try)*f.partPause) {
			return "", err
		}
	}
}

// post returns the upload's ID, if the answer has one. A server may say 200 first, and then that it has failed.
func (f *Folder) post(ctx context.Context, target *url.URL, content *io.SectionReader, wanted string) (id string, err error) {
	body, err := f.do(ctx, http.MethodPost, target, content)
	if err != nil {
		return "", err
	}
	var answer struct {
		XMLName xml.Name
		ID      string `xml:"UploadId"`
		Code    string
	}
	// Amazon's names end in Result, and not all of rclone's do.
	if err := errors.Join(xml.NewDecoder(io.LimitReader(body, largestAnswer)).Decode(&answer), body.Close()); err != nil || !strings.HasPrefix(answer.XMLName.Local, wanted) {
		return "", fmt.Errorf("%s has not taken an upload in parts (%.60q); try again, and see the server's log", f.bucket.Host, answer.Code)
	}
	return answer.ID, nil
}

// abandon frees the parts, which no listing shows and the bucket's owner would go on paying for.
func (f *Folder) abandon(ctx context.Context, upload *url.URL) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), consentTimeout)
	defer cancel()
	if body, err := f.do(ctx, http.MethodDelete, upload, nil); err == nil {
		_ = body.Close()
	}
}
