#include "tests/checker/frames.h"

namespace tensan::test {

struct WithoutPointer;
constinit const FrameShapes kFramesWithoutPointer = make_frame_shapes<WithoutPointer>();

}  // namespace tensan::test
