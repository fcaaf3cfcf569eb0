#include "tests/checker/frames.h"

namespace tensan::test {

struct WithPointer;
constinit const FrameShapes kFramesWithPointer = make_frame_shapes<WithPointer>();

}  // namespace tensan::test
