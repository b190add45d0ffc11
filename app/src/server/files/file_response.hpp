#pragma once

#include <sys/stat.h>

#include <string>

#include <tenter/io/files.hpp>

#include "server/http/message.hpp"

namespace tenter::app {

/// Reads a file as it was when it was opened. Its functions block.
class FileReader {
 public:
  explicit FileReader(Descriptor file);

  [[nodiscard]] const struct stat& status() const { return status_; }
  /// Empty at the end. Throws if someone has written over the file; what they append is left out.
  std::string next();

 private:
  Descriptor file_;
  struct stat status_{};
  std::uint64_t left_ = 0;
};

/// A body whose pieces come from a function that blocks, and gives an empty one at the end.
std::shared_ptr<BodyStream> download_of(std::function<std::string()> next);

/// Sends a regular file's bytes. Blocks.
Response file_response(Descriptor file);

}  // namespace tenter::app
