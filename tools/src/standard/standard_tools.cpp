#include <tenter/tools/standard_tools.hpp>

#include "command/run_command.hpp"
#include "files/file_tools.hpp"
#include "search/search_tools.hpp"

namespace tenter {

ToolSet standard_tools(const Workspace& workspace, const StandardToolOptions& options) {
  return {read_file_tool(workspace),
          staging(write_file_tool(workspace)),
          staging(patch_file_tool(workspace)),
          search_tool(workspace, options.sandbox),
          list_files_tool(workspace, options.sandbox),
          staging(run_command_tool(workspace, options))};
}

}  // namespace tenter
