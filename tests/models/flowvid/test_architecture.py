"""Stable Diffusion 1.5 at its real size, on tensors that have shapes and no data."""

import torch

from benchmarks.flowvid.architecture import BUILDERS, skeleton
from benchmarks.flowvid.step import cost, inputs, our_context
from warpaint.models.flowvid.network.video_net import VideoNet


def test_the_papers_batch_fits_in_8_gb_with_room_to_spare():
    networks = {part: skeleton(part).half() for part in BUILDERS}
    assert {part: net.num_parameters() for part, net in networks.items()} == {
        "unet": 859_520_964,
        "controlnet": 361_279_120,
        "vae": 83_653_863,
        "text_encoder": 123_060_480,
    }
    net = VideoNet(networks["unet"], networks["controlnet"]).inflate()
    noisy, text, hint = inputs(16, 512, net.unet.conv_in.weight)
    context = our_context(net, noisy, text, hint)
    everything = torch.nn.ModuleList([net, *networks.values()])
    _, gigabytes = cost(lambda: context.predict(noisy, 500), everything)
    assert 4 < gigabytes < 6.5
