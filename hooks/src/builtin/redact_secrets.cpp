#include <algorithm>
#include <array>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/hooks/builtin/redact_secrets.hpp>

#include "async/blocking.hpp"
#include "core/hook_definition.hpp"
#include "core/redaction_marker.hpp"
#include "process/environment.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr std::size_t min_secret_bytes = 8;
/// A longer result is searched off the loop.
constexpr std::size_t max_bytes_on_loop = 16'384;

constexpr std::array own_key_variables{"OPENAI_API_KEY", "ANTHROPIC_API_KEY",
                                       "ANTHROPIC_AUTH_TOKEN", "TENTER_TOKEN"};

struct Format {
  std::string_view kind;
  std::string pattern;
  /// What must come before it, and stays.
  std::string_view context = R"(\b|_|\\[nt]|\[[\d;]*m|%[0-9A-F]{2})";
};

/// A key also arrives as a string in code or JSON, with a file's name and a number before each
/// line, or with its start or its end cut off.
std::string private_key_pattern() {
  constexpr std::string_view label = "[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----";
  constexpr std::string_view gap =
      R"((?:\\+[rn]|\n(?:[^\s:]*[:-])?\d+[:-]|\^M|\n *\d+\t|\n[-#>]|[\s"'`+,.$]|\\\n))";
  constexpr std::string_view header = R"((?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*)";
  // Of RSA, PKCS #8, elliptic-curve, Ed25519 and OpenSSH keys, in base64.
  constexpr std::string_view first_bytes =
      "MII...IBAAK|MII...IBADANBgkq|MHcCAQEE|MIGHAgEAMBMG|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXktdjE";
  return fmt::format(
      "-----BEGIN {0}(?:{1}|{2})*(?:{3}{{6,}}(?:{1}+{3}+)*{1}*-----END "
      "{0}|{3}{{20,}}(?:{1}+{3}{{20,}})*)|"
      "(?:{3}{{40,}}{1}+)+(?:{3}+{1}+){{0,2}}-----END {0}|"
      "(?:{4}){3}{{20,}}(?:{1}+{3}{{20,}})*(?:(?:{1}+{3}+){{0,2}}{1}*-----END {0})?",
      label, gap, header, "[A-Za-z0-9+/=]", first_bytes);
}

std::vector<Format> formats() {
  return {
      {"private-key", private_key_pattern(), ""},
      {"aws-access-key", R"((?:AKIA|ASIA)[A-Z0-9]{16}\b)"},
      {"aws-secret-key", R"([A-Za-z0-9/+]{40}\b|[A-Za-z0-9/+]{39}[/+])",
       R"((?i:secret_?access_?key|aws_?secret_?key)["']?[ \t]*[:=]?[ \t]*["']?)"},
      {"github-token", R"(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})"},
      {"gitlab-token", R"(gl(?:pat|rt|dt)-[\w-]{20,})"},
      {"anthropic-key", R"(sk-ant-[\w-]{20,})"},
      {"openai-key", R"(sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|sk-[A-Za-z0-9]{32,})"},
      {"google-key", R"(AIza[\w-]{35,}|GOCSPX-[\w-]{28,}|ya29\.[\w-]{40,})"},
      {"slack-token", R"(xox[abeprs]-\d[\w-]{9,}|xapp-\d-[\w-]{20,})"},
      {"slack-webhook", R"(T\w{8,}/B\w{8,}/\w{20,})", R"(hooks\.slack\.com/services/)"},
      {"stripe-key", R"([sr]k_(?:live|test)_[A-Za-z0-9]{20,}|whsec_[A-Za-z0-9]{30,})"},
      {"npm-token", R"(npm_[A-Za-z0-9]{36,})"},
      {"pypi-token", R"(pypi-AgE[\w-]{30,})"},
      {"huggingface-token", R"(hf_[A-Za-z0-9]{34,})"},
      {"sendgrid-key", R"(SG\.[\w-]{20,}\.[\w-]{30,})"},
      {"azure-key", R"([A-Za-z0-9+/]{86}==)", "AccountKey="},
      {"jwt", R"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,})"},
      {"token",
       R"(do[opr]_v1_[a-f0-9]{64}|dckr_pat_[\w-]{20,}|hv[sb]\.[\w-]{24,}|gsk_[A-Za-z0-9]{40,}|)"
       R"(xai-[A-Za-z0-9]{40,}|shp(?:at|ss)_[a-f0-9]{32}|rubygems_[a-f0-9]{48}|AGE-SECRET-KEY-1[A-Z0-9]{50,})"},
  };
}

/// The formats, as one expression with a group for each.
class KnownFormats {
 public:
  KnownFormats() : expression_{alternatives(formats_), options()} {}

  [[nodiscard]] std::string redact(std::string_view text) const {
    std::string redacted;
    std::vector<re2::StringPiece> groups(formats_.size() + 1);
    const re2::StringPiece whole{text.data(), text.size()};
    std::size_t at = 0;
    while (expression_.Match(whole, at, text.size(), RE2::UNANCHORED, groups.data(),
                             static_cast<int>(groups.size()))) {
      const auto secret = std::find_if(groups.begin() + 1, groups.end(),
                                       [](re2::StringPiece group) { return !group.empty(); });
      const auto begin = static_cast<std::size_t>(secret->data() - text.data());
      redacted += text.substr(at, begin - at);
      redacted += redaction_marker(formats_[secret - groups.begin() - 1].kind);
      at = begin + secret->size();
    }
    return redacted += text.substr(at);
  }

 private:
  static std::string alternatives(const std::vector<Format>& formats) {
    std::string all;
    for (const Format& format : formats)
      all += fmt::format("{}(?:{})({})", all.empty() ? "" : "|", format.context, format.pattern);
    return all;
  }

  static RE2::Options options() {
    RE2::Options options{RE2::Latin1};
    options.set_max_mem(std::int64_t{32} << 20U);
    return options;
  }

  std::vector<Format> formats_ = formats();
  RE2 expression_;
};

std::string redact(std::span<const std::string> secrets, std::string text) {
  static const KnownFormats known_formats;
  for (const std::string& secret : secrets)
    boost::algorithm::replace_all(text, secret, redaction_marker("own-key"));
  return known_formats.redact(text);
}

}  // namespace

Hook redact_secrets_hook(const RedactionOptions& options) {
  std::vector<std::string> secrets = options.secrets;
  for (const char* variable : own_key_variables)
    secrets.emplace_back(trimmed(environment_variable(variable)));
  std::erase_if(secrets,
                [](const std::string& secret) { return secret.size() < min_secret_bytes; });
  // One may hold another.
  std::ranges::sort(secrets, std::greater{}, &std::string::size);

  const HookHandler<AfterToolContext, Amendment> handler =
      [secrets](const AfterToolContext& call) -> Task<Amendment> {
    const auto work = [&] { return redact(secrets, call.result()); };
    std::string text;
    if (call.result().size() <= max_bytes_on_loop) {
      text = work();
    } else {
      text = co_await blocking(work);
    }
    co_return text == call.result() ? Amendment::keep() : Amendment::replace(std::move(text));
  };
  return detail::HookDefinition::make(
      "redact_secrets", Timing::after_tool, handler,
      {.on_failure = OnFailure::block, .every_call = true},
      {.censor = [secrets](std::string_view text) { return redact(secrets, std::string{text}); }});
}

}  // namespace tenter
