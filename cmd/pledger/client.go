package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"pledger/app"
	"pledger/web"
)

// client holds the flags of every command that talks to a running service.
type client struct {
	URL      string `name:"url" default:"http://127.0.0.1:8081" help:"The service's views port."`
	APIToken string `placeholder:"TOKEN" help:"The service's API token, if it has one."`
}

// call makes a request and returns an answer that is a success. The caller
// closes its body.
func (c client) call(ctx context.Context, method, path string, query url.Values, body io.Reader) (*http.Response, error) {
	base, err := url.Parse(strings.TrimSpace(c.URL))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, usageError{errors.New("--url must look like http://127.0.0.1:8081")}
	}
	target := base.JoinPath(path)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, target.String(), body)
	if err != nil {
		return nil, err
	}
	if token := strings.TrimSpace(c.APIToken); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from %s; is `pledger serve` running, and is --url its views port? (%w)", base.Redacted(), errors.Unwrap(err))
	}
	if response.StatusCode < 300 {
		return response, nil
	}
	defer response.Body.Close()
	var problem web.Problem
	if json.NewDecoder(response.Body).Decode(&problem) != nil || problem.Error.Code == "not_found" {
		return nil, fmt.Errorf("%s answered %s; is --url the views port of a process with the views role?", base.Redacted(), response.Status)
	}
	err = errors.New(problem.Error.Message)
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		err = fmt.Errorf("%w; set --api-token or PLEDGER_API_TOKEN", err)
	case response.StatusCode == http.StatusBadRequest && body == nil: // only flags can be at fault
		err = usageError{err}
	}
	return nil, err
}

// follow POSTs a long command, shows its progress and decodes its result.
func (c client) follow(ctx context.Context, path string, query url.Values, body io.Reader, bar *progressBar, result any) error {
	defer bar.finish()
	response, err := c.call(ctx, http.MethodPost, path, query, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for lines := json.NewDecoder(response.Body); ; {
		var line app.Line
		switch err := lines.Decode(&line); {
		case err != nil:
			return fmt.Errorf("lost the service before the command had finished: %w", err)
		case line.Error != "":
			return errors.New(line.Error)
		case line.Result != nil:
			return json.Unmarshal(line.Result, result)
		}
		bar.show(line.Stage, line.Done, line.Total)
	}
}

type readyCommand struct {
	Client client `embed:""`
}

func (r *readyCommand) Run(ctx context.Context) error {
	response, err := r.Client.call(ctx, http.MethodGet, "/readyz", nil, nil)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
