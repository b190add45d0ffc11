#include "risk/secret_urls.hpp"

#include <algorithm>
#include <charconv>

#include <tenter/tools/file_redaction.hpp>
#include <tenter/tools/redaction.hpp>

#include "changes/secret_files.hpp"

namespace tenter::risk {
namespace {

namespace fs = std::filesystem;

std::string percent_decoded(std::string_view url) {
  std::string text;
  while (!url.empty()) {
    unsigned char byte = 0;
    const bool is_escape = url.size() > 2 && url.front() == '%' &&
                           std::from_chars(&url[1], &url[1] + 2, byte, 16).ptr == &url[1] + 2;
    text += is_escape ? static_cast<char>(byte) : url.front();
    url.remove_prefix(is_escape ? 3 : 1);
  }
  return text;
}

/// As a form is encoded, with a plus for a space.
std::string form_decoded(std::string url) {
  std::ranges::replace(url, '+', ' ');
  return percent_decoded(url);
}

FileRedactor secret_values_around(const Invocation& call) {
  constexpr auto values = FileRedactor::Part::secret_values;
  const fs::path workspace = call.workspace();
  const bool is_tenants = !call.tenant().empty();
  std::vector<fs::path> files = find_files_with_secrets(workspace, is_tenants).paths;
  // What a tenant's link leads to is not the tenant's to learn of.
  std::erase_if(files, [&](const fs::path& file) { return is_tenants && is_symlink(file); });
  return FileRedactor{values, files, is_secret_file, workspace, FileRedactor{values}};
}

}  // namespace

bool sends_secret(const Invocation& call) {
  const std::vector<std::string>& urls = call.effects().urls;
  if (redacted(call).effects().urls != urls) return true;
  const FileRedactor values = secret_values_around(call);
  const auto holds_secret = [&](const std::string& text) {
    return values.redact(redact_known_formats(text)) != text;
  };
  return std::ranges::any_of(urls, [&](const std::string& url) {
    return holds_secret(url) || holds_secret(percent_decoded(url)) ||
           holds_secret(form_decoded(url));
  });
}

}  // namespace tenter::risk
