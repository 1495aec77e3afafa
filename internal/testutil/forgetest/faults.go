package forgetest

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
)

// Fault replaces the responses to matching API requests.
type Fault struct {
	// Pattern is a regular expression that is matched against "METHOD /path".
	Pattern string
	// Count is the number of responses to replace. Zero means one.
	Count int
	// SkipCount is the number of matching requests to serve normally first.
	SkipCount int
	// AfterProcessing makes the forge process the request before its response is replaced.
	AfterProcessing bool
	// Status, Header and Body are the replacement. If Status is zero, the connection is closed without a response.
	Status int
	Header http.Header
	Body   string
}

// InjectFault activates fault. The test fails if fault never replaces a response.
func (s *Server) InjectFault(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	initialCount := max(fault.Count, 1)
	fault.Count = initialCount
	s.faults = append(s.faults, &fault)
	s.t.Cleanup(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if fault.Count == initialCount {
			s.t.Errorf("no request matched the fault %q", fault.Pattern)
		}
	})
}

// ClearFaults deactivates all faults.
func (s *Server) ClearFaults() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
}

// DrainRequests returns the API requests that the server has received since the previous call, as "METHOD /path". It
// omits git's requests and those of [Server]'s own methods.
func (s *Server) DrainRequests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

// interceptRequest passes request to the backend, unless a fault applies to it.
func (s *Server) interceptRequest(writer http.ResponseWriter, request *http.Request) {
	authorization, isInternal := strings.CutSuffix(request.Header.Get("Authorization"), internalTokenSuffix)
	var fault *Fault
	if isInternal {
		request.Header.Set("Authorization", authorization)
	} else if strings.HasPrefix(request.URL.Path, "/api/") {
		fault = s.recordRequest(request.Method + " " + request.URL.Path)
	}
	if fault == nil {
		s.backend.ServeHTTP(writer, request)
		return
	}
	if fault.AfterProcessing {
		s.backend.ServeHTTP(httptest.NewRecorder(), request)
	}
	if fault.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(writer.Header(), fault.Header)
	writer.WriteHeader(fault.Status)
	_, _ = io.WriteString(writer, fault.Body)
}

// recordRequest records requestLine, which is "METHOD /path", and returns the fault that applies to it, or nil.
func (s *Server) recordRequest(requestLine string) *Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, requestLine)
	index := slices.IndexFunc(s.faults, func(fault *Fault) bool {
		return fault.Count > 0 && regexp.MustCompile(fault.Pattern).MatchString(requestLine)
	})
	if index < 0 {
		return nil
	}
	fault := s.faults[index]
	if fault.SkipCount > 0 {
		fault.SkipCount--
		return nil
	}
	fault.Count--
	return fault
}
