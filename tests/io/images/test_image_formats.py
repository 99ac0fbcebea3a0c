"""Image and volume formats, with their axes, units and orientation."""

import gzip
import io
import zipfile
import zlib

import fsspec
import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import tdadask as td
from tdadask.cohorts.shapes import ReadOptions, find_shapes
from tests.io.shape_files import L_SHAPE, compute_curves, save_slices, write_content


def test_volumes_use_world_coordinates(tmp_path):
    affine = np.array([[0, 2, 0, 5], [1, 0, 0, -3], [0, 0, 3, 1], [0, 0, 0, 1]], float)
    expected = compute_curves(td.Mask(L_SHAPE, affine=affine), center=False)
    image = nibabel.Nifti1Image(L_SHAPE, affine)
    image.to_filename(tmp_path / "a.nii")
    image.as_reoriented([[2, -1], [0, 1], [1, -1]]).to_filename(tmp_path / "flipped.nii.gz")
    nibabel.Nifti2Image(L_SHAPE[..., None], affine).to_filename(tmp_path / "second.nii")
    microns = nibabel.Nifti1Image(L_SHAPE, np.diag([1000, 1000, 1000, 1]) @ affine)
    microns.header.set_xyzt_units("micron", "sec")
    microns.to_filename(tmp_path / "microns.nii")
    lps = np.diag([-1, -1, 1]) @ affine[:3]
    header = {
        "space": "left-posterior-superior",
        "space directions": lps[:, :3].T,
        "space origin": lps[:, 3],
    }
    nrrd.write(str(tmp_path / "a.nrrd"), L_SHAPE, header)
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(
            compute_curves(path, center=False), expected, atol=1e-5, err_msg=path.name
        )
    respaced = td.read_shape(tmp_path / "a.nii", spacing=(4, 5, 6))
    np.testing.assert_array_equal(respaced.affine[:3, :3], [[0, 5, 0], [4, 0, 0], [0, 0, 6]])


def test_arrays_and_stacks(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(L_SHAPE))
    tifffile.imwrite(tmp_path / "lzw.tif", L_SHAPE, compression="lzw")
    for page in L_SHAPE:
        tifffile.imwrite(tmp_path / "pages.tif", page, append=True)
    save_slices(tmp_path / "slices", L_SHAPE, "scan7_z{}.png")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(td.read_shape(path).array, L_SHAPE, err_msg=path.name)
    metadata = {"spacing": 3, "axes": "ZYX"}
    tifffile.imwrite(
        tmp_path / "fiji.tif", L_SHAPE, imagej=True, resolution=(4, 2), metadata=metadata
    )
    np.testing.assert_array_equal(td.read_shape(tmp_path / "fiji.tif").spacing, [3, 0.5, 0.25])


def test_ome_spacing_is_read(tmp_path):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    tifffile.imwrite(
        tmp_path / "a.ome.tif", L_SHAPE, metadata={"axes": "ZYX", "PhysicalSizeZ": 3, **sizes}
    )
    np.testing.assert_array_equal(td.read_shape(tmp_path / "a.ome.tif").spacing, [3, 0.5, 0.25])


@pytest.mark.parametrize(
    "options", [{"compression": "zlib"}, {"imagej": True}, {"imagej": True, "truncate": True}]
)
def test_truncated_stack_raises(tmp_path, options):
    path, volume = tmp_path / "a.tif", np.kron(L_SHAPE, np.ones((1, 4, 4), np.uint8))
    tifffile.imwrite(path, volume, **options)
    np.testing.assert_array_equal(td.read_shape(path).array, volume)
    with pytest.raises(td.InputError, match="truncated"):
        td.read_shape(write_content(path, path.read_bytes()[: path.stat().st_size // 2]))


def test_pages_that_are_not_slices_raise(tmp_path):
    pages = [Image.fromarray(page * 255) for page in L_SHAPE]
    pages[0].save(tmp_path / "frames.png", save_all=True, append_images=pages[1:])
    pages[0].save(tmp_path / "sizes.tif", save_all=True, append_images=[pages[1].resize((9, 9))])
    tifffile.imwrite(tmp_path / "two.tif", L_SHAPE[:2], imagej=True, metadata={"axes": "CYX"})
    for name, cause in (
        ("frames.png", "animation"),
        ("sizes.tif", "differ"),
        ("two.tif", "channel axis"),
    ):
        with pytest.raises(td.InputError, match=cause):
            td.read_shape(tmp_path / name)


def test_large_volume_is_read_in_slabs(tmp_path):
    volume = np.random.default_rng(0).integers(0, 2, (300, 300, 101), np.uint8)
    nibabel.Nifti1Image(volume, np.eye(4)).to_filename(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(td.read_shape(tmp_path / "a.nii.gz").array, volume)


def test_labels_survive_scaling_to_integers(tmp_path):
    labels = np.arange(24.0).reshape(2, 3, 4) % 5
    nibabel.Nifti1Image(labels, np.eye(4), dtype="int16").to_filename(tmp_path / "a.nii")
    np.testing.assert_array_equal(td.read_shape(tmp_path / "a.nii", label=3).array, labels == 3)


def test_transparent_slice_is_empty(tmp_path):
    for number, opacity in enumerate(255 * L_SHAPE.T):
        Image.fromarray(np.dstack([np.full_like(opacity, 255), opacity])).save(
            tmp_path / f"{number}.png"
        )
    np.testing.assert_array_equal(td.read_shape(tmp_path).array, L_SHAPE.transpose(1, 0, 2))


def test_primary_colours_differ(tmp_path):
    red, green, blue = 255 * np.eye(3, dtype=np.uint8)
    Image.fromarray(np.where(L_SHAPE[..., 1:2], red, blue)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(td.read_shape(tmp_path / "a.png").array, L_SHAPE[..., 1])
    Image.fromarray(np.array([[red, 0 * red, green]])).save(tmp_path / "b.png")
    with pytest.raises(td.InputError, match=r"labels \(0, 76.5, 150.45\)"):
        td.read_shape(tmp_path / "b.png")
    assert td.read_shape(tmp_path / "b.png", label=150.45).array.tolist() == [[0, 0, 1]]


def test_slices_may_differ_in_bit_depth(tmp_path):
    directory = save_slices(tmp_path / "a", L_SHAPE[..., [1, 1, 1]], first=0)
    Image.fromarray(L_SHAPE[..., 1] * np.uint16(65535)).save(directory / "1.png")
    Image.fromarray(L_SHAPE[..., 1] > 0).save(directory / "2.png")
    np.testing.assert_array_equal(td.read_shape(directory).array, L_SHAPE[..., [1, 1, 1]])


def test_missing_slice_raises(tmp_path):
    (save_slices(tmp_path / "a", L_SHAPE) / "10.png").unlink()
    with pytest.raises(td.InputError, match="jump from 9 to 11"):
        td.read_shape(tmp_path / "a")


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]]))
    with pytest.raises(td.InputError, match="pickled objects"):
        td.read_shape(tmp_path / "a.npy")


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "I;16", "black on clear"])
def test_bitmap_modes(tmp_path, mode, suffix):
    plane = L_SHAPE[..., 1]
    bitmap = Image.fromarray(plane * 255)
    if mode == "black on clear":
        bitmap = Image.merge("LA", [Image.new("L", bitmap.size), bitmap])
    else:
        bitmap = bitmap.convert(mode)
    bitmap.save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(td.read_shape(tmp_path / f"a.{suffix}").array, plane)


def test_palette_indices_are_labels(tmp_path):
    labels = np.arange(12, dtype=np.uint8).reshape(3, 4) % 3
    bitmap = Image.fromarray(labels).convert("P")
    bitmap.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    bitmap.save(tmp_path / "a.png")
    with pytest.raises(td.InputError, match=r"labels \(0, 1, 2\)"):
        td.read_shape(tmp_path / "a.png")
    np.testing.assert_array_equal(td.read_shape(tmp_path / "a.png", label=2).array, labels == 2)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("shape", "white"), [((4, 20, 20), 1), ((3, 20, 20), 255), ((20, 20, 4), 1), ((20, 20, 3), 1)]
)
def test_volume_stored_as_rgb_keeps_every_voxel(tmp_path, shape, white):
    volume = np.random.default_rng(0).random(shape) < 0.3
    planar = "separate" if shape[0] < 5 else "contig"  # The defaults of tifffile.imwrite.
    tifffile.imwrite(
        tmp_path / "a.tif", volume * np.uint8(white), photometric="rgb", planarconfig=planar
    )
    np.testing.assert_array_equal(td.read_shape(tmp_path / "a.tif").array, volume)


def test_last_axis_that_may_be_colour_or_slices_raises(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", L_SHAPE[..., :3] * 255, photometric="rgb")
    with pytest.raises(td.InputError, match="colour or slices"):
        td.read_shape(tmp_path / "a.tif")


@pytest.mark.parametrize("micron", ["micron", "um", "\\u00B5m"])
def test_imagej_axes_are_converted_to_one_unit(tmp_path, micron):
    metadata = {"axes": "ZYX", "unit": "nm", "zunit": micron, "spacing": 2}
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, L_SHAPE, imagej=True, resolution=(1 / 500, 1 / 500), metadata=metadata)
    mask = td.read_shape(path)
    assert (mask.spacing.tolist(), mask.unit) == ([2000, 500, 500], "nm")


def write_calibrated_slices(directory, **metadata):
    for index in range(L_SHAPE.shape[2]):
        tifffile.imwrite(
            directory / f"{index}.tif",
            L_SHAPE[..., index],
            imagej=True,
            resolution=(4, 2),
            metadata={"unit": "um", **metadata},
        )


def test_slices_keep_their_calibration(tmp_path):
    write_calibrated_slices(tmp_path, spacing=3)
    mask = td.read_shape(tmp_path)
    assert (mask.spacing.tolist(), mask.unit) == ([0.5, 0.25, 3], "um")
    tifffile.imwrite(tmp_path / "7.tif", L_SHAPE[..., 0])
    with pytest.raises(td.InputError, match="slice 7: its calibration differs"):
        td.read_shape(tmp_path)


def test_missing_slice_spacing_requires_the_option(tmp_path):
    write_calibrated_slices(tmp_path)
    with pytest.raises(td.InputError, match=r"no distance between slices.*spacing="):
        td.read_shape(tmp_path)
    assert td.read_shape(tmp_path, spacing=(1, 2, 3)).spacing.tolist() == [1, 2, 3]


def test_non_spatial_axes_are_named(tmp_path):
    tifffile.imwrite(tmp_path / "imagej.tif", L_SHAPE, imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite(tmp_path / "frames.ome.tif", L_SHAPE, metadata={"axes": "TYX"})
    channels = {"axes": "CYX", "Channel": {"Name": list("abcde")}}
    tifffile.imwrite(tmp_path / "markers.ome.tif", L_SHAPE, metadata=channels)
    with tifffile.TiffWriter(tmp_path / "wells.ome.tif") as writer:
        for plane in L_SHAPE:
            writer.write(plane)
    nrrd.write(str(tmp_path / "rgb.nrrd"), L_SHAPE[:3], {"kinds": ["RGB-color", "space", "space"]})
    nrrd.write(str(tmp_path / "movie.nrrd"), L_SHAPE, {"kinds": ["space", "space", "time"]})
    nibabel.Nifti1Image(L_SHAPE[:, :, None], np.eye(4)).to_filename(tmp_path / "movie.nii")
    axes = {"markers.ome.tif": "channel", "wells.ome.tif": "series", "rgb.nrrd": "RGB-color"}
    for path in tmp_path.iterdir():
        with pytest.raises(td.InputError, match=f"a {axes.get(path.name, 'time')} axis"):
            td.read_shape(path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_tag_is_applied(tmp_path, orientation):
    plane, exif = L_SHAPE[..., 1] * 255, Image.Exif()
    exif[274] = orientation
    Image.fromarray(plane).save(tmp_path / "a.png", exif=exif)
    tifffile.imwrite(tmp_path / "a.tif", plane, extratags=[(274, "H", 1, orientation, True)])
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.png"))) > 0
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(td.read_shape(path).array, expected)


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tif"])
def test_dark_shape_on_bright_background_requires_label(tmp_path, suffix):
    disc = np.linalg.norm(np.indices((21, 21)) - 10, axis=0) < 7
    Image.fromarray(~disc * np.uint8(255)).save(path := tmp_path / f"a.{suffix}")
    with pytest.raises(td.InputError, match=r"covers the border.*label=0 .* label=255"):
        td.read_shape(path)
    np.testing.assert_array_equal(td.read_shape(path, label=0).array, disc)
    np.testing.assert_array_equal(td.read_shape(path, label=255).array, ~disc)


def test_labels_of_a_two_colour_palette_are_those_in_the_error(tmp_path):
    disc = np.linalg.norm(np.indices((21, 21)) - 10, axis=0) < 7
    bitmap = Image.fromarray(disc.astype(np.uint8)).convert("P")
    bitmap.putpalette([255, 255, 255, 0, 0, 0])
    bitmap.save(tmp_path / "a.png")
    with pytest.raises(td.InputError, match="label=1 for the dark region, or label=0 for"):
        td.read_shape(tmp_path / "a.png")
    np.testing.assert_array_equal(td.read_shape(tmp_path / "a.png", label=1).array, disc)


def test_volume_of_zeros_and_ones_may_cover_its_border(tmp_path):
    shell = np.pad(np.zeros((3, 3, 3), np.uint8), 1, constant_values=1)
    nibabel.Nifti1Image(shell, np.eye(4)).to_filename(tmp_path / "a.nii")
    np.testing.assert_array_equal(td.read_shape(tmp_path / "a.nii").array, shell)


def test_layered_segmentation(data):
    path = data / "exports/overlapping.seg.nrrd"
    assert td.read_shape(path, label=2).array.sum() == 1216
    with pytest.raises(td.InputError, match="1 for 'ribs', 1 for 'overlapping sphere'"):
        td.read_shape(path, label=1)
    sizes = {
        source.name: source.read().array.sum()
        for source in find_shapes(path, ReadOptions(instances=True))
    }
    assert len(sizes) == 8
    assert (sizes["overlapping.seg/ribs"], sizes["overlapping.seg/overlapping sphere"]) == (
        8487,
        19139,
    )


@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_nrrd_may_be_remote_compressed_or_detached(tmp_path, encoding):
    for name in "a.nrrd", "b.nhdr":
        nrrd.write(str(tmp_path / name), L_SHAPE, {"encoding": encoding})
    write_content(tmp_path / "c.nrrd.gz", gzip.compress((tmp_path / "a.nrrd").read_bytes()))
    fsspec.filesystem("memory").put(
        f"{tmp_path}/", url := f"memory://{tmp_path.name}", recursive=True
    )
    for directory in tmp_path, url:
        masks = [source.read().array for source in find_shapes(directory)]
        np.testing.assert_array_equal(masks, [L_SHAPE] * 3)


def write_metaimage(path, *, compress=False, data_name="LOCAL", extra=""):
    header = (
        "ObjectType = Image\r\nNDims = 3\r\nBinaryData = True\r\nBinaryDataByteOrderMSB = True\r\n"
        f"CompressedData = {compress}\r\nTransformMatrix = 0 1 0 0 0 1 1 0 0\r\nOffset = 5 6 7\r\n"
        f"ElementSpacing = 1 2 3\r\nDimSize = 5 6 7\r\nElementType = MET_SHORT\r\n{extra}"
        f"ElementDataFile = {data_name}\r\n"
    ).encode()
    values = L_SHAPE.astype(">i2").tobytes("F")
    values = zlib.compress(values) if compress else values
    if data_name == "LOCAL":
        return write_content(path, header + values)
    write_content(path.with_suffix(".raw"), values)
    return write_content(path, header)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(
    ("name", "data_name"), [("a.mha", "LOCAL"), ("a.mhd", "a.raw"), ("5% CO2.mhd", "5% CO2.raw")]
)
def test_metaimage_is_converted_to_ras(tmp_path, compress, name, data_name):
    mask = td.read_shape(write_metaimage(tmp_path / name, compress=compress, data_name=data_name))
    np.testing.assert_array_equal(mask.array, L_SHAPE)
    np.testing.assert_array_equal(mask.affine[:3], [[0, 0, -3, -5], [-1, 0, 0, -6], [0, 2, 0, 7]])


def test_invalid_metaimage_raises(tmp_path):
    path = write_metaimage(tmp_path / "a.mha")
    for invalid, message in (
        (write_content(path, path.read_bytes()[:-9]), "truncated"),
        (
            write_metaimage(tmp_path / "b.mha", extra="ElementNumberOfChannels = 3\n"),
            "channel axis",
        ),
        (write_metaimage(tmp_path / "c.mhd", data_name="../c.raw"), "outside its directory"),
        (write_content(tmp_path / "d.mha", "text"), "no complete MetaImage header"),
    ):
        with pytest.raises(td.InputError, match=message):
            td.read_shape(invalid)


def test_fingerprint_covers_a_detached_data_file(tmp_path):
    (source,) = find_shapes(write_metaimage(tmp_path / "a.mhd", data_name="a.raw"))
    fingerprint = source.compute_fingerprint()
    write_content(tmp_path / "a.raw", bytes(2 * L_SHAPE.size))
    assert source.compute_fingerprint() != fingerprint


@pytest.mark.slow
def test_png_above_the_pixel_limit_of_pillow_is_read(tmp_path):
    bitmap = Image.new("1", (13_500, 13_500))
    bitmap.paste(1, (100, 200, 400, 600))
    bitmap.save(tmp_path / "a.png", compress_level=1)
    assert np.count_nonzero(td.read_shape(tmp_path / "a.png").array) == 300 * 400


@pytest.mark.parametrize("suffix", ["npy", "npz"])
def test_npy_header_that_exceeds_the_file_raises(tmp_path, suffix):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": (30_000,) * 3}
    )
    path = write_content(tmp_path / f"a.{suffix}", header.getvalue())
    if suffix == "npz":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("points.npy", header.getvalue())
    for read in [td.read_clouds, td.read_shape][: 1 + (suffix == "npy")]:
        with pytest.raises(td.InputError, match=r"declares shape \(30000, 30000, 30000\)"):
            read(path)


def test_grey_file_is_read_within_a_mask_on_the_same_grid(tmp_path):
    values, affine = np.arange(210, dtype=np.int16).reshape(5, 6, 7), np.diag([1, 2, 3, 1])
    for name, array, scale in ("t1", values, 1), ("seg", L_SHAPE, 1), ("flipped", L_SHAPE, -1):
        nibabel.Nifti1Image(array, affine * [scale, 1, 1, 1]).to_filename(tmp_path / f"{name}.nii")
    image = td.read_shape(tmp_path / "t1.nii", grey=True, mask=tmp_path / "seg.nii")
    np.testing.assert_array_equal([image.array, image.mask], [values, L_SHAPE])
    np.testing.assert_array_equal(
        td.read_shape(tmp_path / "t1.nii", threshold=99).array, values > 99
    )
    with pytest.raises(td.InputError, match="another position, orientation or spacing"):
        td.read_shape(tmp_path / "t1.nii", grey=True, mask=tmp_path / "flipped.nii")
