#pragma once

#include <tenter/tools/tool.hpp>

namespace tenter {

/// The result of `read_file` for a file that starts like an image. Blocks, perhaps for seconds.
ToolResult read_image(const ResolvedPath& path);

}  // namespace tenter
