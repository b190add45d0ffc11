#include "instructions/rule_file.hpp"

#include <fmt/format.h>

#include <tenter/io/text.hpp>

#include "text/slices.hpp"

namespace tenter {

std::string RuleFile::quoted(std::size_t max_bytes, std::vector<std::string>& warnings) const {
  const std::string_view kept = head_of(prose.text, max_bytes);
  const bool is_cut = prose.is_cut || kept.size() < prose.text.size();
  if (is_cut) {
    warnings.push_back(
        fmt::format("the rules are too long, so {} is cut after {} bytes; shorten it, or move "
                    "parts into skills",
                    path.native(), kept.size()));
  }
  return fmt::format("<rules file=\"{}\">\n{}\n{}</rules>", printable_line(path.native()), kept,
                     is_cut ? "[The rest of this file is left out.]\n" : "");
}

}  // namespace tenter
