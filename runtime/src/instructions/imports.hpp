#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenter {

/// The words of a Markdown text that start with `@`, without that and without a `#fragment`. Code
/// spans, fenced code and comments do not count. `markdown` has LF line ends.
std::vector<std::string> imports_in(std::string_view markdown);

}  // namespace tenter
