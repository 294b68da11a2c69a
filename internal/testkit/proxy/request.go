package proxy

import (
	"net/http"
	"strings"
)

// Request is what a Hook sees. Its body must be left alone.
type Request struct {
	*http.Request
	// Op is the S3 operation, such as PutObject or UploadPartCopy; both kinds
	// of listing are ListObjects. For a registry (paths under /v2/) it is the method.
	Op string
	// Bucket and Key are decoded from a path-style address.
	Bucket, Key string
}

func describe(r *http.Request) *Request {
	req := &Request{Request: r}
	req.Bucket, req.Key, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	req.Op = r.Method
	if req.Bucket == "v2" { // too short for a bucket's name
		return req
	}
	query, copies := r.URL.Query(), r.Header.Get("X-Amz-Copy-Source") != ""
	for _, op := range operations {
		if op.method == r.Method && op.onObject == (req.Key != "") && op.copies == copies && (op.param == "" || query.Has(op.param)) {
			req.Op = op.name
			break
		}
	}
	return req
}

// operations is searched in order: the first match wins.
var operations = []struct {
	name, method, param string
	onObject, copies    bool
}{
	{"UploadPartCopy", http.MethodPut, "uploadId", true, true},
	{"UploadPart", http.MethodPut, "uploadId", true, false},
	{"CopyObject", http.MethodPut, "", true, true},
	{"PutObject", http.MethodPut, "", true, false},
	{"CreateMultipartUpload", http.MethodPost, "uploads", true, false},
	{"CompleteMultipartUpload", http.MethodPost, "uploadId", true, false},
	{"AbortMultipartUpload", http.MethodDelete, "uploadId", true, false},
	{"DeleteObject", http.MethodDelete, "", true, false},
	{"ListParts", http.MethodGet, "uploadId", true, false},
	{"GetObjectAttributes", http.MethodGet, "attributes", true, false},
	{"GetObject", http.MethodGet, "", true, false},
	{"HeadObject", http.MethodHead, "", true, false},
	{"DeleteObjects", http.MethodPost, "delete", false, false},
	{"ListMultipartUploads", http.MethodGet, "uploads", false, false},
	{"GetBucketLocation", http.MethodGet, "location", false, false},
	{"ListObjects", http.MethodGet, "", false, false},
	{"HeadBucket", http.MethodHead, "", false, false},
	{"CreateBucket", http.MethodPut, "", false, false},
}
