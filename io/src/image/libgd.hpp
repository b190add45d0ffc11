#pragma once

namespace tenter {

/// What Tenter uses of `libgd.so.3`. It is loaded on first use: linked, it and its codecs would
/// slow every start of `tenter hook`. Its header would bring those of all the codecs into a build.
struct LibGd {
  struct Canvas;
  using Decode = Canvas*(int size, const void* bytes);

  Decode* from_png;
  Decode* from_jpeg;
  Decode* from_gif;
  Decode* from_webp;
  Canvas* (*create)(int width, int height);
  void (*destroy)(Canvas*);
  void (*fill)(Canvas*, int left, int top, int right, int bottom, int colour);
  void (*resample)(Canvas* to, Canvas* from, int to_x, int to_y, int from_x, int from_y,
                   int to_width, int to_height, int from_width, int from_height);
  /// From left to right.
  void (*mirror)(Canvas*);
  /// Anticlockwise, into a new canvas.
  Canvas* (*rotate)(Canvas*, float degrees, int background);
  void* (*to_jpeg)(Canvas*, int* size, int quality);
  void (*free)(void*);
};

/// Throws `std::invalid_argument` if it is not installed.
const LibGd& libgd();

}  // namespace tenter
