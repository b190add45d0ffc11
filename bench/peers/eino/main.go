// Hooks are ADK middleware that wraps the tool call: each of the H layers runs once before it and
// once after it, and can refuse it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"
)

const resultSize = 1024

var (
	baseURL  = flag.String("base-url", "", "the Chat Completions API")
	sessions = flag.Int("sessions", 1, "concurrent sessions")
	steps    = flag.Int("steps", 20, "tool calls in each session")
	hooks    = flag.Int("hooks", 5, "hooks before, and after, each tool call")

	finished, toolCalls, hookCalls atomic.Int64

	filler = strings.Repeat("lorem ipsum ", resultSize/12+1)
)

type lookupArgs struct {
	Key string `json:"key"`
}

func lookup(_ context.Context, args lookupArgs) (string, error) {
	toolCalls.Add(1)
	return (args.Key + ": " + filler)[:resultSize], nil
}

type hook struct {
	adk.BaseChatModelAgentMiddleware
}

func (*hook) WrapInvokableToolCall(_ context.Context, next adk.InvokableToolCallEndpoint, _ *adk.ToolContext) (adk.InvokableToolCallEndpoint, error) {
	return func(ctx context.Context, arguments string, options ...tool.Option) (string, error) {
		hookCalls.Add(1)
		result, err := next(ctx, arguments, options...)
		hookCalls.Add(1)
		return result, err
	}, nil
}

func newRunner(ctx context.Context) (*adk.Runner, error) {
	// The default transport keeps two idle connections for each host. It reads SSL_CERT_FILE.
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns = *sessions
	transport.MaxIdleConnsPerHost = *sessions
	model, err := openai.NewChatModel(ctx, &openai.ChatModelConfig{
		BaseURL:    *baseURL,
		APIKey:     "dummy",
		Model:      "scripted",
		HTTPClient: &http.Client{Transport: transport},
	})
	if err != nil {
		return nil, err
	}
	lookupTool, err := utils.InferTool("lookup", "Look up an item by key.", lookup)
	if err != nil {
		return nil, err
	}
	handlers := make([]adk.ChatModelAgentMiddleware, *hooks)
	for i := range handlers {
		handlers[i] = &hook{}
	}
	agent, err := adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{
		Name:          "bench",
		Instruction:   "You look things up.",
		Model:         model,
		ToolsConfig:   adk.ToolsConfig{ToolsNodeConfig: compose.ToolsNodeConfig{Tools: []tool.BaseTool{lookupTool}}},
		Handlers:      handlers,
		MaxIterations: *steps + 1, // the tool steps and the closing text
	})
	if err != nil {
		return nil, err
	}
	return adk.NewRunner(ctx, adk.RunnerConfig{Agent: agent, EnableStreaming: true}), nil
}

// lastText reads a reply to its end and returns its last text delta.
func lastText(stream *schema.StreamReader[*schema.Message]) (last string, err error) {
	defer stream.Close()
	for {
		delta, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return last, nil
		}
		if err != nil {
			return "", err
		}
		if delta.Content != "" {
			last = delta.Content
		}
	}
}

func runSession(ctx context.Context, runner *adk.Runner) (err error) {
	var last string
	events := runner.Query(ctx, "Look up every item.")
	for event, ok := events.Next(); ok; event, ok = events.Next() {
		if event.Err != nil {
			return event.Err
		}
		if event.Output == nil || event.Output.MessageOutput == nil || !event.Output.MessageOutput.IsStreaming {
			continue
		}
		if last, err = lastText(event.Output.MessageOutput.MessageStream); err != nil {
			return err
		}
	}
	if last != "done" {
		return errors.New("the closing text was not streamed")
	}
	finished.Add(1)
	return nil
}

func main() {
	flag.Parse()
	if *baseURL == "" {
		log.Fatal("usage: --base-url URL --sessions N --steps S --hooks H")
	}
	ctx := context.Background()
	runner, err := newRunner(ctx)
	if err != nil {
		log.Fatal(err)
	}
	var group sync.WaitGroup
	var first sync.Once
	for range *sessions {
		group.Go(func() {
			if failure := runSession(ctx, runner); failure != nil {
				first.Do(func() { err = failure })
			}
		})
	}
	group.Wait()
	fmt.Printf(`{"sessions":%d,"tool_calls":%d,"hook_calls":%d}`+"\n", finished.Load(), toolCalls.Load(), hookCalls.Load())
	if err != nil {
		log.Fatal(err)
	}
}
