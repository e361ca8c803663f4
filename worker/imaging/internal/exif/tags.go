package exif

import (
	"strconv"
	"strings"
	"sync"
)

// The names that datasets know the tags by, after their numbers in hexadecimal.
var (
	tagName = names(`
		00fe:SubfileType 00ff:OldSubfileType 0100:ImageWidth 0101:ImageLength 0102:BitsPerSample 0103:Compression
		0106:PhotometricInterpretation 0107:Thresholding 0108:CellWidth 0109:CellLength 010a:FillOrder
		010d:DocumentName 010e:ImageDescription 010f:Make 0110:Model 0111:StripOffsets 0112:Orientation
		0115:SamplesPerPixel 0116:RowsPerStrip 0117:StripByteCounts 0118:MinSampleValue 0119:MaxSampleValue
		011a:XResolution 011b:YResolution 011c:PlanarConfiguration 011d:PageName 011e:XPosition 011f:YPosition
		0122:GrayResponseUnit 0123:GrayResponseCurve 0124:T4Options 0125:T6Options 0128:ResolutionUnit
		0129:PageNumber 012c:ColorResponseUnit 012d:TransferFunction 0131:Software 0132:DateTime 013b:Artist
		013c:HostComputer 013d:Predictor 013e:WhitePoint 013f:PrimaryChromaticities 0140:ColorMap 0141:HalftoneHints
		0142:TileWidth 0143:TileLength 0144:TileOffsets 0145:TileByteCounts 0146:BadFaxLines 0147:CleanFaxData
		0148:ConsecutiveBadFaxLines 014a:SubIFDs 014c:InkSet 014d:InkNames 014e:NumberofInks 0150:DotRange
		0151:TargetPrinter 0152:ExtraSamples 0153:SampleFormat 0154:SMinSampleValue 0155:SMaxSampleValue
		0156:TransferRange 0157:ClipPath 015b:JPEGTables 0200:JPEGProc 0201:JPEGInterchangeFormat
		0202:JPEGInterchangeFormatLength 0211:YCbCrCoefficients 0212:YCbCrSubSampling 0213:YCbCrPositioning
		0214:ReferenceBlackWhite 02bc:ApplicationNotes 4746:Rating 828d:CFARepeatPatternDim 828e:CFAPattern
		828f:BatteryLevel 8298:Copyright 829a:ExposureTime 829d:FNumber 83bb:IPTC/NAA 8769:ExifOffset
		8773:InterColorProfile 8822:ExposureProgram 8824:SpectralSensitivity 8825:GPSInfo 8827:ISOSpeedRatings
		8828:OECF 8829:Interlace 882a:TimeZoneOffset 882b:SelfTimerMode 8830:SensitivityType
		8832:RecommendedExposureIndex 8833:ISOSpeed 9000:ExifVersion 9003:DateTimeOriginal 9004:DateTimeDigitized
		9010:OffsetTime 9011:OffsetTimeOriginal 9012:OffsetTimeDigitized 9101:ComponentsConfiguration
		9102:CompressedBitsPerPixel 9201:ShutterSpeedValue 9202:ApertureValue 9203:BrightnessValue
		9204:ExposureBiasValue 9205:MaxApertureValue 9206:SubjectDistance 9207:MeteringMode 9208:LightSource
		9209:Flash 920a:FocalLength 920b:FlashEnergy 920c:SpatialFrequencyResponse 920d:Noise 9211:ImageNumber
		9212:SecurityClassification 9213:ImageHistory 9214:SubjectArea 9215:ExposureIndex 9216:TIFF/EPStandardID
		927c:MakerNote 9286:UserComment 9290:SubSecTime 9291:SubSecTimeOriginal 9292:SubSecTimeDigitized
		9c9b:XPTitle 9c9c:XPComment 9c9d:XPAuthor 9c9e:XPKeywords 9c9f:XPSubject a000:FlashPixVersion
		a001:ColorSpace a002:ExifImageWidth a003:ExifImageLength a004:RelatedSoundFile a005:InteroperabilityOffset
		a20b:FlashEnergy a20c:SpatialFrequencyResponse a20e:FocalPlaneXResolution a20f:FocalPlaneYResolution
		a210:FocalPlaneResolutionUnit a214:SubjectLocation a215:ExposureIndex a217:SensingMethod a300:FileSource
		a301:SceneType a302:CVAPattern a401:CustomRendered a402:ExposureMode a403:WhiteBalance a404:DigitalZoomRatio
		a405:FocalLengthIn35mmFilm a406:SceneCaptureType a407:GainControl a408:Contrast a409:Saturation
		a40a:Sharpness a40b:DeviceSettingDescription a40c:SubjectDistanceRange a420:ImageUniqueID
		a430:CameraOwnerName a431:BodySerialNumber a432:LensSpecification a433:LensMake a434:LensModel
		a435:LensSerialNumber a500:Gamma c4a5:PrintIM c61a:BlackLevel ea1c:Padding ea1d:OffsetSchema fde8:OwnerName
		fde9:SerialNumber`)
	gpsTagName = names(`
		0000:GPSVersionID 0001:GPSLatitudeRef 0002:GPSLatitude 0003:GPSLongitudeRef 0004:GPSLongitude
		0005:GPSAltitudeRef 0006:GPSAltitude 0007:GPSTimeStamp 0008:GPSSatellites 0009:GPSStatus 000a:GPSMeasureMode
		000b:GPSDOP 000c:GPSSpeedRef 000d:GPSSpeed 000e:GPSTrackRef 000f:GPSTrack 0010:GPSImgDirectionRef
		0011:GPSImgDirection 0012:GPSMapDatum 0013:GPSDestLatitudeRef 0014:GPSDestLatitude 0015:GPSDestLongitudeRef
		0016:GPSDestLongitude 0017:GPSDestBearingRef 0018:GPSDestBearing 0019:GPSDestDistanceRef
		001a:GPSDestDistance 001b:GPSProcessingMethod 001c:GPSAreaInformation 001d:GPSDate 001e:GPSDifferential`)
	interopTagName = names(`
		0001:InteroperabilityIndex 0002:InteroperabilityVersion 1000:RelatedImageFileFormat 1001:RelatedImageWidth
		1002:RelatedImageLength`)
)

// names returns a lookup that reads its list on first use.
func names(list string) func(uint16) string {
	table := sync.OnceValue(func() map[uint16]string {
		m := map[uint16]string{}
		for entry := range strings.FieldsSeq(list) {
			number, name, _ := strings.Cut(entry, ":")
			if tag, err := strconv.ParseUint(number, 16, 16); err == nil {
				m[uint16(tag)] = name
			}
		}
		return m
	})
	return func(tag uint16) string { return table()[tag] }
}

// keyOf gives two tags that share a name the same number, so that no key repeats.
func keyOf(tag uint16) uint16 {
	if tag == 0x920b || tag == 0x920c || tag == 0x9215 {
		return tag + 0x1000
	}
	return tag
}

// holdsCharacters reports whether a tag's bytes are shown as text.
func holdsCharacters(tag uint16) bool {
	return tag == 0x011d || tag == 0x9000 || tag == 0x9c9d || tag == 0xa000
}

// valueNames has the words for a tag's values, as nameOf takes them.
var valueNames = map[uint16]string{
	0x00fe: "|0=Full-resolution Image|1=Reduced-resolution image|2=Single page of multi-page image" +
		"|3=Single page of multi-page reduced-resolution image|4=Transparency mask" +
		"|5=Transparency mask of reduced-resolution image|6=Transparency mask of multi-page image" +
		"|7=Transparency mask of reduced-resolution multi-page image|65537=Alternate reduced-resolution image" +
		"|4294967295=invalid |",
	0x00ff: "|1=Full-resolution image|2=Reduced-resolution image|3=Single page of multi-page image|",
	0x0103: "|1=Uncompressed|2=CCITT 1D|3=T4/Group 3 Fax|4=T6/Group 4 Fax|5=LZW|6=JPEG (old-style)|7=JPEG|8=Adobe Deflate" +
		"|9=JBIG B&W|10=JBIG Color|32766=Next|32769=Epson ERF Compressed|32771=CCIRLEW|32773=PackBits|32809=Thunderscan" +
		"|32895=IT8CTPAD|32896=IT8LW|32897=IT8MP|32898=IT8BL|32908=PixarFilm|32909=PixarLog|32946=Deflate|32947=DCS" +
		"|34661=JBIG|34676=SGILog|34677=SGILog24|34712=JPEG 2000|34713=Nikon NEF Compressed|65000=Kodak DCR Compressed" +
		"|65535=Pentax PEF Compressed|",
	0x0112: "|1=Horizontal (normal)|2=Mirrored horizontal|3=Rotated 180|4=Mirrored vertical" +
		"|5=Mirrored horizontal then rotated 90 CCW|6=Rotated 90 CW|7=Mirrored horizontal then rotated 90 CW" +
		"|8=Rotated 90 CCW|",
	0x0122: "|1=0.1|2=0.001|3=0.0001|4=1e-05|5=1e-06|",
	0x0128: "|1=Not Absolute|2=Pixels/Inch|3=Pixels/Centimeter|",
	0x013d: "|1=None|2=Horizontal differencing|",
	0x0147: "|0=Clean|1=Regenerated|2=Unclean|",
	0x014c: "|1=CMYK|2=Not CMYK|",
	0x0152: "|0=Unspecified|1=Associated Alpha|2=Unassociated Alpha|",
	0x0153: "|1=Unsigned|2=Signed|3=Float|4=Undefined|5=Complex int|6=Complex float|",
	0x0213: "|1=Centered|2=Co-sited|",
	0x8822: "|0=Unidentified|1=Manual|2=Program Normal|3=Aperture Priority|4=Shutter Priority|5=Program Creative" +
		"|6=Program Action|7=Portrait Mode|8=Landscape Mode|",
	0x8830: "|0=Unknown|1=Standard Output Sensitivity|2=Recommended Exposure Index|3=ISO Speed" +
		"|4=Standard Output Sensitivity and Recommended Exposure Index|5=Standard Output Sensitivity and ISO Speed" +
		"|6=Recommended Exposure Index and ISO Speed|7=Standard Output Sensitivity, Recommended Exposure Index and ISO Speed|",
	0x9101: "|0=|1=Y|2=Cb|3=Cr|4=Red|5=Green|6=Blue|",
	0x9207: "|0=Unidentified|1=Average|2=CenterWeightedAverage|3=Spot|4=MultiSpot|5=Pattern|6=Partial|255=other|",
	0x9208: "|0=Unknown|1=Daylight|2=Fluorescent|3=Tungsten (incandescent light)|4=Flash|9=Fine weather|10=Cloudy weather" +
		"|11=Shade|12=Daylight fluorescent (D 5700 - 7100K)|13=Day white fluorescent (N 4600 - 5400K)" +
		"|14=Cool white fluorescent (W 3900 - 4500K)|15=White fluorescent (WW 3200 - 3700K)|17=Standard light A" +
		"|18=Standard light B|19=Standard light C|20=D55|21=D65|22=D75|23=D50|24=ISO studio tungsten|255=other light source|",
	0x9209: "|0=Flash did not fire|1=Flash fired|5=Strobe return light not detected|7=Strobe return light detected" +
		"|9=Flash fired, compulsory flash mode|13=Flash fired, compulsory flash mode, return light not detected" +
		"|15=Flash fired, compulsory flash mode, return light detected|16=Flash did not fire, compulsory flash mode" +
		"|24=Flash did not fire, auto mode|25=Flash fired, auto mode|29=Flash fired, auto mode, return light not detected" +
		"|31=Flash fired, auto mode, return light detected|32=No flash function|65=Flash fired, red-eye reduction mode" +
		"|69=Flash fired, red-eye reduction mode, return light not detected" +
		"|71=Flash fired, red-eye reduction mode, return light detected" +
		"|73=Flash fired, compulsory flash mode, red-eye reduction mode" +
		"|77=Flash fired, compulsory flash mode, red-eye reduction mode, return light not detected" +
		"|79=Flash fired, compulsory flash mode, red-eye reduction mode, return light detected" +
		"|89=Flash fired, auto mode, red-eye reduction mode" +
		"|93=Flash fired, auto mode, return light not detected, red-eye reduction mode" +
		"|95=Flash fired, auto mode, return light detected, red-eye reduction mode|",
	0xa001: "|1=sRGB|2=Adobe RGB|65535=Uncalibrated|",
	0xa217: "|1=Not defined|2=One-chip color area|3=Two-chip color area|4=Three-chip color area|5=Color sequential area" +
		"|7=Trilinear|8=Color sequential linear|",
	0xa300: "|1=Film Scanner|2=Reflection Print Scanner|3=Digital Camera|",
	0xa301: "|1=Directly Photographed|",
	0xa401: "|0=Normal|1=Custom|",
	0xa402: "|0=Auto Exposure|1=Manual Exposure|2=Auto Bracket|",
	0xa403: "|0=Auto|1=Manual|",
	0xa406: "|0=Standard|1=Landscape|2=Portrait|3=Night|",
	0xa407: "|0=None|1=Low gain up|2=High gain up|3=Low gain down|4=High gain down|",
	0xa408: "|0=Normal|1=Soft|2=Hard|",
	0xa409: "|0=Normal|1=Soft|2=Hard|",
	0xa40a: "|0=Normal|1=Soft|2=Hard|",
}
