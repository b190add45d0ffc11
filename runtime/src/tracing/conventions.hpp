#pragma once

#include <string_view>

// Every name in a span. Those that start with `gen_ai` follow release 0.1.0 of OpenTelemetry's
// conventions for generative AI, which are not yet stable. docs/reference/tracing.md has the same
// table.
namespace tenter::convention {

using Name = std::string_view;

// Operations. A span's name is one of these, and then its subject.
inline constexpr Name invoke_agent = "invoke_agent";
inline constexpr Name chat = "chat";
inline constexpr Name execute_tool = "execute_tool";
inline constexpr Name hook = "hook";
inline constexpr Name compact = "compact";

inline constexpr Name operation = "gen_ai.operation.name";
inline constexpr Name conversation = "gen_ai.conversation.id";
inline constexpr Name agent = "gen_ai.agent.name";
inline constexpr Name error_type = "error.type";
inline constexpr Name step = "tenter.step";

inline constexpr Name run_status = "tenter.run.status";
inline constexpr Name run_reason = "tenter.run.reason";
inline constexpr Name run_steps = "tenter.run.steps";
inline constexpr Name tenant = "tenter.tenant";
inline constexpr Name message_id = "tenter.message.id";

inline constexpr Name provider = "gen_ai.provider.name";
inline constexpr Name model = "gen_ai.request.model";
inline constexpr Name streams = "gen_ai.request.stream";
inline constexpr Name server_address = "server.address";
inline constexpr Name server_port = "server.port";
inline constexpr Name finish_reasons = "gen_ai.response.finish_reasons";
inline constexpr Name input_tokens = "gen_ai.usage.input_tokens";
inline constexpr Name output_tokens = "gen_ai.usage.output_tokens";
inline constexpr Name cache_read_tokens = "gen_ai.usage.cache_read.input_tokens";
inline constexpr Name cache_write_tokens = "gen_ai.usage.cache_write.input_tokens";
inline constexpr Name cost = "tenter.usage.cost_usd";
inline constexpr Name is_summary = "tenter.request.summary";
inline constexpr Name retries = "tenter.request.retries";
inline constexpr Name attempt_failed = "tenter.request.attempt_failed";

inline constexpr Name tool = "gen_ai.tool.name";
inline constexpr Name tool_type = "gen_ai.tool.type";
inline constexpr Name call_id = "gen_ai.tool.call.id";
inline constexpr Name outcome = "tenter.call.outcome";
inline constexpr Name decider = "tenter.call.decider";
inline constexpr Name decided_by = "tenter.call.decided_by";
inline constexpr Name tool_seconds = "tenter.call.tool_seconds";
inline constexpr Name exit_code = "process.exit.code";

inline constexpr Name hook_name = "tenter.hook.name";
inline constexpr Name hook_timing = "tenter.hook.timing";
inline constexpr Name hook_verdict = "tenter.hook.verdict";
inline constexpr Name hook_shadow = "tenter.hook.shadow";

// Content.
inline constexpr Name system_instructions = "gen_ai.system_instructions";
inline constexpr Name input_messages = "gen_ai.input.messages";
inline constexpr Name output_messages = "gen_ai.output.messages";
inline constexpr Name arguments = "gen_ai.tool.call.arguments";
inline constexpr Name result = "gen_ai.tool.call.result";
inline constexpr Name error_message = "exception.message";
inline constexpr Name hook_notice = "tenter.hook.notice";
inline constexpr Name hook_reason = "tenter.hook.reason";

}  // namespace tenter::convention
