package proxy

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"

	"github.com/treehaul/treehaul/internal/testkit/service"
)

var (
	listedObject = regexp.MustCompile(`(?s)<Contents>.*?</Contents>`)
	etagElement  = regexp.MustCompile(`<ETag>[^<]*</ETag>`)
	md5Digits    = regexp.MustCompile(`[0-9a-f]{32}`)
)

// ShuffledListings is a Hook that returns each page of a listing in random order.
func ShuffledListings(r *Request) Fault {
	if r.Op != "ListObjects" {
		return Fault{}
	}
	return Fault{EditReply: func(reply *http.Response) error { return EditBody(reply, shuffleObjects) }}
}

func shuffleObjects(page []byte) []byte {
	objects := listedObject.FindAll(page, -1)
	rand.Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
	next := -1
	return listedObject.ReplaceAllFunc(page, func([]byte) []byte {
		next++
		return objects[next]
	})
}

// OpaqueETags is a Hook that acts as a bucket encrypted with KMS does: ETags
// look like MD5s but are not, and still work in conditions and part lists.
func OpaqueETags(r *Request) Fault {
	return Fault{
		EditRequest: func(out *http.Request) error {
			invertHeaders(out.Header, "If-Match", "If-None-Match", "X-Amz-Copy-Source-If-Match")
			if r.Op == "CompleteMultipartUpload" {
				parts, err := io.ReadAll(out.Body)
				if err != nil {
					return err
				}
				out.Body = io.NopCloser(bytes.NewReader(invertElements(parts)))
			}
			return service.SignS3(out)
		},
		EditReply: func(reply *http.Response) error {
			invertHeaders(reply.Header, "Etag")
			reply.Header.Set("X-Amz-Server-Side-Encryption", "aws:kms")
			if r.Op == "GetObject" {
				return nil
			}
			return EditBody(reply, invertElements)
		},
	}
}

func invertHeaders(header http.Header, names ...string) {
	for _, name := range names {
		if value := header.Get(name); value != "" {
			header.Set(name, string(invertETag([]byte(value))))
		}
	}
}

func invertElements(document []byte) []byte { return etagElement.ReplaceAllFunc(document, invertETag) }

// invertETag is its own inverse.
func invertETag(etag []byte) []byte {
	const digits = "0123456789abcdef"
	return md5Digits.ReplaceAllFunc(etag, func(sum []byte) []byte {
		return bytes.Map(func(c rune) rune { return rune(digits[15-strings.IndexRune(digits, c)]) }, sum)
	})
}
