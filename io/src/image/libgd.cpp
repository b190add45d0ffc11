#include "image/libgd.hpp"

#include <dlfcn.h>

#include <cstdarg>
#include <stdexcept>

namespace tenter {
namespace {

LibGd load() {
  void* library = ::dlopen("libgd.so.3", RTLD_NOW | RTLD_LOCAL);
  const auto find = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(library ? ::dlsym(library, name) : nullptr);
    if (function) return;
    throw std::invalid_argument{
        "the image has to be scaled down, which needs libgd; install libgd3, or make a still copy "
        "of under 1 MiB"};
  };
  LibGd gd{};
  find(gd.from_png, "gdImageCreateFromPngPtr");
  find(gd.from_jpeg, "gdImageCreateFromJpegPtr");
  find(gd.from_gif, "gdImageCreateFromGifPtr");
  find(gd.from_webp, "gdImageCreateFromWebpPtr");
  find(gd.create, "gdImageCreateTrueColor");
  find(gd.destroy, "gdImageDestroy");
  find(gd.fill, "gdImageFilledRectangle");
  find(gd.resample, "gdImageCopyResampled");
  find(gd.mirror, "gdImageFlipHorizontal");
  find(gd.rotate, "gdImageRotateInterpolated");
  find(gd.to_jpeg, "gdImageJpegPtr");
  find(gd.free, "gdFree");

  // It would write to stderr.
  void (*set_reporter)(void (*)(int, const char*, std::va_list)) = nullptr;
  find(set_reporter, "gdSetErrorMethod");
  set_reporter([](int /*priority*/, const char* /*format*/, std::va_list /*arguments*/) {});
  return gd;
}

}  // namespace

const LibGd& libgd() {
  static const LibGd functions = load();
  return functions;
}

}  // namespace tenter
