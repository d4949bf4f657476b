<!-- Lays out each invoice as a page with a table of its lines. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform"
    xmlns:fo="http://www.w3.org/1999/XSL/Format">
  <xsl:template match="invoices">
    <fo:root font-family="Helvetica" font-size="10pt">
      <fo:layout-master-set>
        <fo:simple-page-master master-name="A4" page-width="21cm" page-height="29.7cm" margin="2cm">
          <fo:region-body/>
        </fo:simple-page-master>
      </fo:layout-master-set>
      <xsl:apply-templates select="invoice"/>
    </fo:root>
  </xsl:template>
  <xsl:template match="invoice">
    <fo:page-sequence master-reference="A4">
      <fo:flow flow-name="xsl-region-body">
        <fo:block font-size="18pt" space-after="1cm">Invoice <xsl:value-of select="@number"/></fo:block>
        <fo:table table-layout="fixed" width="100%">
          <fo:table-body><xsl:apply-templates select="line"/></fo:table-body>
        </fo:table>
        <fo:block space-before="1cm"><xsl:value-of select="sum(line/@quantity)"/> items in all.</fo:block>
      </fo:flow>
    </fo:page-sequence>
  </xsl:template>
  <xsl:template match="line">
    <fo:table-row border-bottom="0.5pt solid gray">
      <fo:table-cell><fo:block>Product <xsl:value-of select="@product"/></fo:block></fo:table-cell>
      <fo:table-cell><fo:block><xsl:value-of select="@quantity"/></fo:block></fo:table-cell>
      <fo:table-cell>
        <fo:block text-align="end">
          <xsl:value-of select="format-number(@product * @quantity div 7, '#,##0.00')"/>
        </fo:block>
      </fo:table-cell>
    </fo:table-row>
  </xsl:template>
</xsl:stylesheet>
