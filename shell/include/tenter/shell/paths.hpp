#pragma once

#include <tenter/shell/analysis.hpp>

// Paths as text that may hold marks.

namespace tenter::shell {

/// `path` as seen from `directory`, without `.` and `..`. Where nothing says which folder it starts
/// in, it starts with a mark.
std::string absolute_path(std::string_view directory, std::string_view path);

/// Whether `path` is `folder`, or lies under it.
bool is_within(std::string_view path, std::string_view folder);

/// The last part of `path`.
std::string_view base_name(std::string_view path);

/// `/dev/null`, a terminal, a descriptor and the like: no file is behind them.
bool is_stream(std::string_view path);

/// Every absolute path that the use is known by, with wildcards as they were written.
std::vector<std::filesystem::path> names_of(const FileUse& use);

}  // namespace tenter::shell
