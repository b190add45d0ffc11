#include <algorithm>
#include <deque>

#include <fmt/format.h>
#include <re2/re2.h>

#include <tenter/tools/redaction.hpp>

#include "core/redaction_marker.hpp"
#include "text/slices.hpp"

namespace tenter {
namespace {

constexpr std::string_view key_label = "[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----";
constexpr std::string_view base64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";

/// Each must start with plain text, in `context` or else in `pattern`, for the search to stay fast.
struct Format {
  std::string_view kind;
  std::string pattern;
  /// What must come before it, and stays.
  std::string_view context;
};

/// A key also arrives as a string in code or JSON, with a file's name or a number before each
/// line, without its first line, or with its end cut off.
std::string private_key_pattern() {
  constexpr std::string_view gap =
      R"((?:\\+[rn]|\n(?:[^\s:]*[:-])?\d+[:-]|\^M|\n *\d+\t|\n[-#>]|[\s"'`+,.$]|\\\n))";
  constexpr std::string_view header = R"((?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*)";
  // Of RSA, PKCS #8, elliptic-curve, Ed25519 and OpenSSH keys, in base64.
  constexpr std::string_view first_bytes =
      "MII...IBAAK|MII...IBADANBgkq|MHcCAQEE|MIGHAgEAMBMG|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXktdjE";
  return fmt::format(
      "-----BEGIN {0}(?:{1}|{2})*(?:{3}{{6,}}(?:{1}+{3}+)*{1}*-----END "
      "{0}|{3}{{20,}}(?:{1}+{3}{{20,}})*)|"
      "(?:{4}){3}{{20,}}(?:{1}+{3}{{20,}})*(?:(?:{1}+{3}+){{0,2}}{1}*-----END {0})?",
      key_label, gap, header, "[A-Za-z0-9+/=]", first_bytes);
}

std::vector<Format> formats() {
  return {
      {"private-key", private_key_pattern()},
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

re2::StringPiece piece_of(std::string_view text) {
  return {text.data(), text.size()};
}

/// Replaces each match of `expression`. `replace` gets all that has been written so far, and adds
/// to it.
std::string rewritten(std::string_view text, const RE2& expression, auto replace) {
  std::string out;
  for (re2::StringPiece match;
       expression.Match(piece_of(text), 0, text.size(), RE2::UNANCHORED, &match, 1);) {
    const auto begin = static_cast<std::size_t>(match.data() - text.data());
    out += text.substr(0, begin);
    replace(out, text.substr(begin, match.size()));
    text.remove_prefix(begin + match.size());
  }
  return out += text;
}

/// Gives what stands in place of a stretch of text that holds a private key.
using KeyMasker = std::string (*)(std::string_view);

std::string mask_whole(std::string_view /*key*/) {
  return redaction_marker("private-key");
}

std::string mask_key_lines(std::string_view key) {
  static const RE2 lines{
      fmt::format(
          "(?:-----BEGIN {0}{1}*)?{2}{{20,}}(?:{1}+{2}{{20,}})*(?:(?:{1}+{2}+)?{1}*-----END {0})?",
          key_label, R"((?:\\+[rn]|\n-?|[\r ]))", "[A-Za-z0-9+/=]"),
      RE2::Latin1};
  return rewritten(key, lines,
                   [](std::string& out, std::string_view match) { out += mask_whole(match); });
}

/// One expression without groups finds them all, since groups would make RE2 a hundred times
/// slower.
class Tokens {
 public:
  Tokens() : any_{alternatives(), RE2::Latin1} {
    for (const Format& format : formats_) {
      each_.emplace_back(fmt::format("(?:{})(?:{})", format.context, format.pattern), RE2::Latin1);
      contexts_.emplace_back(piece_of(format.context));
    }
  }

  [[nodiscard]] std::string redact(std::string_view text, KeyMasker mask) const {
    return rewritten(text, any_, [this, mask](std::string& out, std::string_view match) {
      const auto found = std::ranges::find_if(
          each_, [&](const RE2& one) { return RE2::FullMatch(piece_of(match), one); });
      const auto index = static_cast<std::size_t>(found - each_.begin());
      const Format& format = formats_.at(index);
      if (format.context.empty() && !match.starts_with('-') && is_within_word(out)) {
        out += match;
        return;
      }
      re2::StringPiece secret = piece_of(match);
      if (!format.context.empty()) RE2::Consume(&secret, contexts_[index]);
      out += match.substr(0, match.size() - secret.size());
      out += format.kind == "private-key" ? mask(match) : redaction_marker(format.kind);
    });
  }

 private:
  /// An escape, a colour code or a percent code ends in a letter too, but is no word.
  static bool is_within_word(std::string_view before) {
    static const RE2 code{R"((\\[nt]|\[[\d;]*m|%[0-9A-F]{2})$)", RE2::Latin1};
    return !before.empty() && std::isalnum(static_cast<unsigned char>(before.back())) != 0 &&
           !RE2::PartialMatch(piece_of(tail_of(before, 32)), code);
  }

  [[nodiscard]] std::string alternatives() const {
    std::string all;
    for (const Format& format : formats_)
      all += fmt::format("{}(?:{})(?:{})", all.empty() ? "" : "|", format.context, format.pattern);
    return all;
  }

  std::vector<Format> formats_ = formats();
  RE2 any_;
  std::deque<RE2> each_;
  std::deque<RE2> contexts_;
};

/// Where the lines of base64 start that `text` ends in; `npos` if it does not.
std::size_t start_of_key_lines(std::string_view text) {
  constexpr std::size_t long_run = 40;
  /// The short last line, and a file's name and number before it.
  constexpr std::size_t max_gap = 160;
  std::size_t start = std::string_view::npos;
  for (std::size_t reached = text.size();;) {
    const std::size_t end = text.find_last_of(base64) + 1;
    if (end == 0 || reached - end > max_gap) return start;
    const std::size_t begin = text.substr(0, end).find_last_not_of(base64) + 1;
    if (end - begin >= long_run) reached = start = begin;
    text = text.substr(0, begin);
  }
}

/// What `tail` or a cut leaves of a key: its last lines.
std::string redact_key_endings(std::string_view text, KeyMasker mask) {
  static const RE2 ending{fmt::format("-----END {}", key_label), RE2::Latin1};
  return rewritten(
      text, ending,
      [mask, searched = std::size_t{0}](std::string& out, std::string_view match) mutable {
        const std::size_t start = start_of_key_lines(std::string_view{out}.substr(searched));
        out += match;
        if (start != std::string_view::npos)
          out.replace(searched + start, std::string::npos, mask(out.substr(searched + start)));
        searched = out.size();
      });
}

std::string redact_with(KeyMasker mask, std::string_view text) {
  static const Tokens tokens;
  return redact_key_endings(tokens.redact(text, mask), mask);
}

}  // namespace

std::string redact_known_formats(std::string_view text) {
  return redact_with(mask_whole, text);
}

std::string redact_known_formats_exactly(std::string_view text) {
  return redact_with(mask_key_lines, text);
}

}  // namespace tenter
