#include <array>

#include <tenter/hooks/builtin/redact_secrets.hpp>
#include <tenter/io/blocking.hpp>
#include <tenter/io/environment.hpp>
#include <tenter/io/strings.hpp>
#include <tenter/tools/redaction.hpp>

namespace tenter {
namespace {

constexpr std::array own_key_variables{"OPENAI_API_KEY", "ANTHROPIC_API_KEY",
                                       "ANTHROPIC_AUTH_TOKEN", "TENTER_TOKEN"};

}  // namespace

Hook redact_secrets_hook(const RedactionOptions& options) {
  std::vector<std::string> secrets = options.secrets;
  for (const char* variable : own_key_variables)
    secrets.emplace_back(trimmed(environment_variable(variable)));
  secrets = worth_redacting(std::move(secrets));
  std::ignore = redact_known_formats({});  // so that no call waits for them to be compiled

  const Redactor redactor = [secrets](std::string_view text) {
    return redact_known_formats_exactly(with_markers_for(secrets, std::string{text}));
  };
  const HookHandler<AfterToolContext, Amendment> handler =
      [secrets, redactor](const AfterToolContext& call) -> Task<Amendment> {
    // For the audit log of a manager that is used alone.
    co_await redact(call, [&](std::string_view text) { return redactor(text); });
    const auto work = [&] {
      return redact_known_formats(with_markers_for(secrets, call.result()));
    };
    std::string text;
    if (call.result().size() <= max_bytes_redacted_on_loop) {
      text = work();
    } else {
      text = co_await blocking(work);
    }
    co_return text == call.result() ? Amendment::keep() : Amendment::replace(std::move(text));
  };
  return after_tool("redact_secrets", handler,
                    {.on_failure = OnFailure::block, .every_call = true, .redactor = redactor});
}

}  // namespace tenter
