"""XMP: titles, keywords and ratings pass to a result, but not what describes only the old file."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xml.dom.minidom import Node

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
# A raw developer would apply its crop and exposure to the result, and a viewer would look for a gain map,
# a depth map or a video that is no longer appended.
_STALE_NAMESPACES = (
    "http://ns.adobe.com/camera-raw-",
    "http://darktable.sf.net/",
    "http://ns.adobe.com/hdr-gain-map/",
    "http://ns.apple.com/HDRGainMap/",
    "http://ns.google.com/photos/1.0/camera/",
    "http://ns.google.com/photos/1.0/container/",
    "http://ns.google.com/photos/1.0/depthmap/",
    "http://ns.google.com/photos/1.0/image/",
    "http://ns.adobe.com/xmp/note/",
)
_STALE_PROPERTIES = {
    "http://ns.adobe.com/tiff/1.0/": {"Orientation", "ImageWidth", "ImageLength", "BitsPerSample"},
    "http://ns.adobe.com/exif/1.0/": {"PixelXDimension", "PixelYDimension"},
    "http://ns.adobe.com/photoshop/1.0/": {"ColorMode", "DocumentAncestors", "SidecarForExtension"},
    "http://ns.adobe.com/xap/1.0/": {"Thumbnails"},
    "http://purl.org/dc/elements/1.1/": {"format"},
}

log = logging.getLogger("mfif.io")


def sidecar_xmp(path: Path) -> bytes | None:
    """Return the XMP that an editor keeps beside a raw file, as ``IMG_1.xmp`` or ``IMG_1.CR3.xmp``."""
    names = (path.with_name(stem + suffix) for stem in (path.name, path.stem) for suffix in (".xmp", ".XMP"))
    return next((name.read_bytes() for name in names if name.is_file()), None)


def portable_xmp(packet: bytes | None) -> bytes:
    """Return a packet without its stale properties. One that has none is returned as it is."""
    if not packet:
        return b""
    from xml.dom import minidom
    from xml.parsers.expat import ExpatError

    try:
        document = minidom.parseString(packet.rstrip(b"\0"))
    except (ExpatError, ValueError, LookupError) as error:  # the last two for an unknown encoding
        log.warning("The XMP metadata is damaged (%s), and is left out.", error)
        return b""
    changed = False
    for description in document.getElementsByTagNameNS(_RDF, "Description"):
        for attribute in list(filter(_is_stale, description.attributes.values())):
            description.removeAttribute(attribute.name)
            changed = True
        for element in list(filter(_is_stale, description.childNodes)):
            description.removeChild(element)
            changed = True
    return "".join(node.toxml() for node in document.childNodes).encode() if changed else packet


def _is_stale(node: "Node") -> bool:
    namespace = node.namespaceURI or ""
    return namespace.startswith(_STALE_NAMESPACES) or node.localName in _STALE_PROPERTIES.get(namespace, ())
