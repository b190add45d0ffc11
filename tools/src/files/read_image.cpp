#include "files/read_image.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include <tenter/io/text.hpp>
#include <tenter/tools/files.hpp>

#include "image/formats.hpp"

namespace tenter {

ToolResult read_image(const ResolvedPath& path) {
  const std::string name = to_utf8(path.shown().string());
  try {
    const std::string bytes = open_for_reading(path).read_all(max_image_file_bytes);
    const Image image{bytes};
    const ImageShape file = shape_of(bytes);
    std::string text = fmt::format("[{} is an image: {}, {} x {} pixels.]", name, file.media_type,
                                   file.width, file.height);
    if (image.size() != bytes.size())
      text += fmt::format("\n[You get a converted copy: {}.]", to_string(image));
    return {.text = std::move(text), .images = {image}};
  } catch (const std::invalid_argument& error) {
    return ToolResult::error(fmt::format("{} cannot be shown: {}.", name, error.what()));
  }
}

}  // namespace tenter
