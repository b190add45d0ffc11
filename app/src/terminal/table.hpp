#pragma once

#include <span>
#include <string>
#include <vector>

namespace tenter::app {

using Row = std::vector<std::string>;

/// Prints aligned columns on stdout, with control characters made visible. The first row is the
/// heading.
void print_table(std::span<const Row> rows);

}  // namespace tenter::app
